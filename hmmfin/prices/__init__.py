"""Price histories: reading them from files, Yahoo and the samples, and checking them."""

from hmmfin.prices.bars import bars_per_year, informative_opens, sound_bars
from hmmfin.prices.boundary import as_prices, check_prices
from hmmfin.prices.samples import sample_prices

__all__ = ["as_prices", "bars_per_year", "check_prices", "informative_opens", "sample_prices", "sound_bars"]
