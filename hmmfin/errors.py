"""What bad or doubtful input raises."""


class DataError(ValueError):
    """The input cannot be used. The message names the cause and the way out."""


class DataWarning(UserWarning):
    """The input was used, but looks doubtful. The message names the cause and the way out."""
