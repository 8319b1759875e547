"""Price histories: reading them from files, Yahoo and the samples, and checking them."""

from hmmfin.prices.bars import bars_per_year, informative_opens, sound_bars
from hmmfin.prices.boundary import as_prices, check_prices, split_tickers
from hmmfin.prices.download import download_prices
from hmmfin.prices.files import read_many, read_prices
from hmmfin.prices.samples import sample_prices

__all__ = [
    "as_prices",
    "bars_per_year",
    "check_prices",
    "download_prices",
    "informative_opens",
    "read_many",
    "read_prices",
    "sample_prices",
    "sound_bars",
    "split_tickers",
]
