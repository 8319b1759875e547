"""Features of a price history. Each value uses its own bar and earlier ones, never a later one.

Every function takes prices in any form that `hmmfin.prices.as_prices` accepts, and answers on the index of
`log_returns`, with NaN until its window has filled. Volatilities are per bar, not annualised.
"""

import lazy_loader

# The names are listed in __init__.pyi. scikit-learn takes a second to import, and only the transformer needs it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
