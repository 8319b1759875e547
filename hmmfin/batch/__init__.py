"""Many tickers at once, over local cores or a Dask cluster."""

from hmmfin.batch.many import backtest_many, regimes_many
from hmmfin.batch.scan import Scan

__all__ = ["Scan", "backtest_many", "regimes_many"]
