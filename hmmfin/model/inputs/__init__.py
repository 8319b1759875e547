"""From a user's data and settings to the engine's arrays."""
