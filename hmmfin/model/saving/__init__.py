"""A fitted model as a file, and as one of hmmlearn's."""
