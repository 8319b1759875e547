"""Cutting a price history into windows, each labelled by what came next."""

import math
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import TimeSeriesSplit
from sklearn.utils import check_scalar

from hmmfin.errors import DataError
from hmmfin.features.closes import returns_of
from hmmfin.prices import as_prices

_HISTORY = 4  # windows' lengths of past volatilities needed before one of them can be called high


@dataclass(frozen=True, eq=False)
class Windows:
    """What `labelled_windows` returns.

    Attributes
    ----------
    sequences : list of Series or DataFrame
        The windows, oldest first.
    labels : Series
        Each window's class, on the window's last date.
    spans : DataFrame
        Each window's `first` and `last` date, and the date on which its label is `known`.
    gap : int
        How many windows must lie between a training window and a test window.
    """

    sequences: list[pd.Series | pd.DataFrame] = field(repr=False)
    labels: pd.Series
    spans: pd.DataFrame = field(repr=False)
    gap: int

    def splitter(self, n_splits: int = 5) -> TimeSeriesSplit:
        """A value for scikit-learn's `cv`: every training label is known before the first test window begins.

        It also holds inside another split of these windows, as in a nested grid search.

        Parameters
        ----------
        n_splits : int
            The number of test periods.

        Returns
        -------
        TimeSeriesSplit
        """
        if len(self.labels) <= (n_splits + 1) * (self.gap + 1):
            raise DataError(
                f"{len(self.labels)} windows are too few for {n_splits} splits that each leave out {self.gap}. "
                "Use fewer splits, shorter windows or a longer history."
            )
        return TimeSeriesSplit(n_splits, gap=self.gap)


def labelled_windows(
    prices: pd.DataFrame | pd.Series,
    label: str | pd.Series = "turbulent",
    *,
    length: int = 63,
    horizon: int = 21,
    step: int = 5,
    quantile: float = 0.75,
    features: pd.Series | pd.DataFrame | None = None,
) -> Windows:
    """Cut a price history into windows of log returns, and label each by the bars that follow it.

    Parameters
    ----------
    prices : DataFrame or Series
        One asset's history.
    label : {"turbulent", "direction"} or Series
        "turbulent": whether realised volatility over the horizon is "turbulent" or "calm" by the standards of the
        time, which takes four windows of history first. "direction": "up" or "down" over the horizon. A Series
        gives your own class for the window that ends on each date, and must look no more than `horizon` bars ahead.
    length, horizon, step : int
        Bars in a window, bars that its label looks ahead, and bars from one window to the next.
    quantile : float
        Turbulent means above this quantile of the realised volatilities up to the window's end.
    features : Series or DataFrame, optional
        What the windows hold in place of the log returns, on the same dates.

    Returns
    -------
    Windows

    Examples
    --------
    >>> from hmmfin import sample_prices
    >>> windows = labelled_windows(sample_prices())
    >>> len(windows.sequences[0]), windows.labels["2008-09"].tolist()
    (63, ['turbulent', 'turbulent', 'turbulent', 'turbulent'])
    >>> train, test = next(windows.splitter().split(windows.sequences))
    >>> windows.spans["known"].iloc[train].max() < windows.spans["first"].iloc[test].min()
    True
    """
    for name, bars in [("length", length), ("horizon", horizon), ("step", step)]:
        check_scalar(bars, name, Integral, min_val=1)
    returns = returns_of(as_prices(prices))
    dates = returns.index
    classes = (
        _on_dates(label, dates, "label")
        if isinstance(label, pd.Series)
        else _outcome(returns, label, horizon, quantile, _HISTORY * length)
    )
    content = returns if features is None else _on_dates(features, dates, "features")

    ends = np.arange(length - 1, len(dates) - horizon, step)
    ends = ends[classes.notna().to_numpy()[ends]]
    if not len(ends):
        raise DataError(
            f"{len(dates)} returns hold no labelled window of {length} bars with {horizon} more after it. "
            f'The label "turbulent" also needs {_HISTORY * length + horizon - 1} bars up to a window\'s end.'
        )
    starts = ends - length + 1
    spans = pd.DataFrame({"first": dates[starts], "last": dates[ends], "known": dates[ends + horizon]}, dates[ends])
    labels = label.loc[dates[ends]] if isinstance(label, pd.Series) else classes.iloc[ends]
    sequences = [content.iloc[start : start + length] for start in starts]
    return Windows(sequences, labels.rename("label"), spans, gap=math.ceil((length + horizon) / step) - 1)


def _outcome(returns: pd.Series, label: str, horizon: int, quantile: float, history: int) -> pd.Series:
    if label == "direction":
        coming = returns.rolling(horizon).sum().shift(-horizon)
        return (coming > 0).map({True: "up", False: "down"})
    if label != "turbulent":
        raise ValueError(f"label must be 'turbulent', 'direction' or a Series, not {label!r}.")
    if not 0 < quantile < 1:
        raise ValueError(f"quantile must be between 0 and 1, not {quantile!r}.")
    variance = (returns**2).rolling(horizon).mean()
    high = variance.expanding(history).quantile(quantile)
    return (variance.shift(-horizon) > high).map({True: "turbulent", False: "calm"}).where(high.notna())


def _on_dates(values: Any, dates: pd.Index, name: str) -> Any:
    if (
        not isinstance(values, pd.Series | pd.DataFrame)
        or not values.index.is_unique
        or not dates.isin(values.index).any()
    ):
        raise DataError(f"{name} must be a pandas object on the dates of the prices, with no date twice.")
    return values.reindex(dates)
