"""Features as a step of a scikit-learn pipeline."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from hmmfin.errors import DataError
from hmmfin.features.catalogue import build
from hmmfin.features.closes import counted
from hmmfin.prices.boundary import Prices, tidy


class PriceFeatures(TransformerMixin, BaseEstimator):
    """Turn prices into named features, with a row for every bar, oldest first.

    The first row and each feature's warm-up are NaN, which `RegimeHMM` takes as missing.

    Parameters
    ----------
    names : list of str
        From `hmmfin.features.NAMES`, as for `build`.
    n_symbols : int, optional
        Replace each feature by its quantile, from 0 to `n_symbols - 1`, with the edges learnt in `fit`.

    Attributes
    ----------
    edges_ : DataFrame or None
        The values that separate the symbols of each feature.

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> prices = sample_prices()
    >>> symbols = PriceFeatures(["log_return"], n_symbols=3).fit(prices[:"2010"])
    >>> symbols.transform(prices).tail(3)["log_return"].tolist()
    [2.0, 1.0, 2.0]
    """

    def __init__(self, names: str | Sequence[str] = ("log_return",), n_symbols: int | None = None) -> None:
        self.names = names
        self.n_symbols = n_symbols

    def fit(self, X: Prices, y: object = None) -> Self:
        """Learn the symbols' edges, if any.

        Parameters
        ----------
        X : DataFrame or Series
            One history of prices.
        y : object
            Ignored, as in any transformer.

        Returns
        -------
        PriceFeatures
            Itself.
        """
        features = build(X, self.names)
        self.columns_ = features.columns
        self.edges_ = None
        if self.n_symbols is not None:
            if len(empty := features.columns[features.count() < counted(self.n_symbols)]):
                raise DataError(f"{empty[0]} has too few values for {self.n_symbols} symbols. Fit on more prices.")
            self.edges_ = features.quantile(np.arange(1, self.n_symbols) / self.n_symbols)
        return self

    def transform(self, X: Prices) -> pd.DataFrame:
        """Compute the features.

        Parameters
        ----------
        X : DataFrame or Series
            One history of prices.

        Returns
        -------
        DataFrame
            A row for each bar, and a column for each of `get_feature_names_out`.
        """
        check_is_fitted(self)
        features = build(X, self.names).reindex(tidy(X)[0].index)
        if self.edges_ is None:
            return features
        symbols = {name: np.searchsorted(edges, features[name]) for name, edges in self.edges_.items()}
        return pd.DataFrame(symbols, index=features.index, dtype=float).where(features.notna())

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """The names of the columns that `transform` returns.

        Parameters
        ----------
        input_features : object
            Ignored, since the names do not depend on the input's.

        Returns
        -------
        ndarray of str
            In the order of `names`.
        """
        check_is_fitted(self)
        return self.columns_.to_numpy(dtype=object)
