"""Price histories: reading them from files, Yahoo and the samples, checking them, and joining them in baskets."""

from hmmfin.prices.bars import bars_per_year, informative_opens, sound_bars
from hmmfin.prices.baskets import Weights, as_basket, caveats, is_basket, portfolio_prices, portfolio_weights
from hmmfin.prices.boundary import Basket, Prices, as_prices, check_prices, quoted_closes, reported_ticks, split_tickers
from hmmfin.prices.download import download_prices
from hmmfin.prices.files import read_many, read_prices
from hmmfin.prices.mending import TAIL_BARS
from hmmfin.prices.samples import sample_prices
from hmmfin.prices.splits import adjust_splits

__all__ = [
    "TAIL_BARS",
    "Basket",
    "Prices",
    "Weights",
    "adjust_splits",
    "as_basket",
    "as_prices",
    "bars_per_year",
    "caveats",
    "check_prices",
    "download_prices",
    "informative_opens",
    "is_basket",
    "portfolio_prices",
    "portfolio_weights",
    "quoted_closes",
    "read_many",
    "read_prices",
    "reported_ticks",
    "sample_prices",
    "sound_bars",
    "split_tickers",
]
