"""Market regimes from hidden Markov models: fast fits, risk forecasts and backtests without look-ahead."""

import lazy_loader

__version__ = "0.2.0"

# The public names are listed in __init__.pyi. Each loads its module on first use, which keeps the import quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
