"""Real price histories that need no network."""

from importlib.metadata import distribution
from pathlib import Path

import pandas as pd

from hmmfin.errors import DataError

_FROM_ARCH = ("sp500", "nasdaq")
SAMPLES = (*_FROM_ARCH, "aapl", "ibm", "goog")


def sample_prices(name: str = "sp500") -> pd.DataFrame:
    """Load a daily price history that is installed with the package.

    Parameters
    ----------
    name : {"sp500", "nasdaq", "aapl", "ibm", "goog"}
        The indices run from 1999 to 2018, the stocks from 2000 (Google from 2004) to 2013.

    Examples
    --------
    >>> sample_prices("sp500").shape
    (5031, 6)
    """
    key = str(name).lower()
    if key not in SAMPLES:
        raise DataError(f"There is no sample named {name!r}. Choose from {', '.join(SAMPLES)}.")
    if key in _FROM_ARCH:
        # Importing arch for its loader would take seconds.
        path = Path(str(distribution("arch").locate_file(f"arch/data/{key}/{key}.csv.gz")))
        date_format = "%m/%d/%Y"
    else:
        package = Path(__file__).parents[1]
        in_wheel, in_checkout = package / "data", package.parent / "data"
        path, date_format = (in_wheel if in_wheel.is_dir() else in_checkout) / f"{key}.csv", "%Y-%m-%d"
    return pd.read_csv(path, index_col="Date", parse_dates=True, date_format=date_format).astype(float)
