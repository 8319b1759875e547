"""The forecast of a basket from one date, as an analyst reads it."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from html import escape

import numpy as np
import pandas as pd

from hmmfin.errors import DataError
from hmmfin.predictive.forecast import Forecast, count_paths, percent_format, title_of
from hmmfin.predictive.joint_outlook import JointOutlook
from hmmfin.prices import Weights, portfolio_prices, portfolio_weights
from hmmfin.spelling import bar_name


class JointForecast:
    """The joint distribution of several assets' log returns, each summed over the next `horizon` bars.

    One bar ahead it is exact, and further ahead it comes from seeded paths. A forecaster makes it when it is given a
    basket: see `ScaledPool.forecast`.

    Attributes
    ----------
    assets : Index
        The assets' names, in the basket's order.
    horizon : int
        The number of bars.
    origin : Timestamp
        The last close that the assets share.

    Examples
    --------
    >>> import hmmfin as hf
    >>> basket = {name: hf.sample_prices(name)[-1000:] for name in ("sp500", "nasdaq")}
    >>> joint = hf.ScaledPool().fit(basket).forecast(basket, horizon=10)
    >>> bool(joint.correlation.loc["sp500", "nasdaq"] > 0.9), joint.paths(500).shape
    (True, (500, 10, 2))
    >>> weights = {"sp500": 0.6, "nasdaq": 0.4}
    >>> bool(np.isclose(joint.contributions(weights)["var"].sum(), joint.portfolio(weights).value_at_risk()))
    True
    """

    def __init__(self, outlook: JointOutlook, horizon: int, basket: Mapping[Hashable, pd.DataFrame]) -> None:
        self._outlook, self._basket = outlook, basket
        self.assets = pd.Index(list(basket), tupleize_cols=False)
        self.horizon = horizon
        self._dates = next(iter(basket.values())).index
        self.origin = self._dates[-1]

    @property
    def mean(self) -> pd.Series:
        """Each asset's expected log return."""
        return pd.Series(self._moments[0], self.assets, name="mean", copy=True)

    @property
    def covariance(self) -> pd.DataFrame:
        """The covariance of the log returns, not annualised."""
        return pd.DataFrame(self._moments[1], self.assets, self.assets, copy=True)

    @property
    def volatility(self) -> pd.Series:
        """Each log return's standard deviation, not annualised."""
        return pd.Series(np.sqrt(self._moments[1].diagonal()), self.assets, name="volatility")

    @property
    def correlation(self) -> pd.DataFrame:
        """The correlation of the log returns."""
        variances = self._moments[1].diagonal()
        return self.covariance / np.sqrt(np.outer(variances, variances))

    def portfolio(self, weights: Weights | None = None) -> Forecast:
        """Forecast a portfolio that goes back to its weights at every close.

        Parameters
        ----------
        weights : dict, Series or sequence, optional
            Shares of wealth, equal by default. Negative ones are short, and what they leave of 1 earns nothing.

        Returns
        -------
        Forecast
            Of the sum, over the bars, of `log(1 + sum(weights * simple_returns))`.
        """
        shares = portfolio_weights(weights, self.assets)
        outlook = self._outlook.portfolio(shares.to_numpy())
        return Forecast(outlook, self.horizon, self.origin, self._closes(shares))

    def contributions(self, weights: Weights | None = None, level: float = 0.99) -> pd.DataFrame:
        """Split a portfolio's risk among its assets.

        Parameters
        ----------
        weights : dict, Series or sequence, optional
            As for `portfolio`.
        level : float
            The confidence, from 0.5 up to 1.

        Returns
        -------
        DataFrame
            A row for each asset: its `weight`, and its mean loss when the portfolio loses just its VaR (`var`) and
            when it loses more (`es`). These add up to the portfolio's log losses; a hedge's are negative.
            `share_of_var` and `share_of_es` are the same as fractions, which also split a loss in money.
        """
        shares = portfolio_weights(weights, self.assets)
        parts = self._outlook.of_portfolio(shares.to_numpy()).parts(self.horizon, count_paths(self.horizon))
        (var,), (shortfall,) = parts.contributions(level)
        losses = pd.DataFrame({"var": var, "es": shortfall}, self.assets) + 0.0  # so that no zero has a sign
        return pd.concat([shares, losses, (losses / losses.sum()).add_prefix("share_of_")], axis=1)

    def paths(self, n: int = 1000, random_state: int = 0) -> np.ndarray:
        """Simulate the assets together.

        Parameters
        ----------
        n : int
            The number of paths: up to about two million over all the assets, and 100 million values in all.
        random_state : int
            The seed.

        Returns
        -------
        ndarray of shape (paths, bars, assets)
            Cumulative log returns.
        """
        n_paths = count_paths(self.horizon, n, len(self.assets))
        returns = np.empty((n, self.horizon, len(self.assets)))
        for step, bar in enumerate(self._outlook.whole.walk(self.horizon, n_paths, random_state)):
            returns[:, step] = bar.returns[0, :n]
        return np.cumsum(returns, axis=1, out=returns)

    def to_frame(self) -> pd.DataFrame:
        """The assets side by side.

        Returns
        -------
        DataFrame
            A row for each asset: `mean`, `volatility`, then its correlation with each.
        """
        return pd.concat([self.mean, self.volatility, self.correlation], axis=1)

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        mean, covariance = self._outlook.whole.moments(self.horizon, count_paths(self.horizon))
        return mean, (covariance + covariance.T) / 2

    def _closes(self, shares: pd.Series) -> pd.Series | None:
        try:
            return portfolio_prices(self._basket, shares)["Close"]
        except DataError:  # Weights that would once have been ruined have a future, but no history to draw.
            return None

    @property
    def _title(self) -> str:
        return f"{title_of(self.origin)}, over {self.horizon} {bar_name(self._dates)}{'s' * (self.horizon > 1)}"

    def __repr__(self) -> str:
        table = self.to_frame().to_string(float_format="{:.3g}".format, max_rows=12, max_cols=12)
        return f"{self._title}: log returns and their correlations\n{table}"

    def _repr_html_(self) -> str:
        returns = pd.concat([np.expm1(self.mean), self.volatility], axis=1).map(percent_format(self.volatility))
        table = pd.concat([returns, self.correlation.map("{:z.2f}".format)], axis=1).to_html(max_rows=12, max_cols=12)
        return f"<p><b>{escape(self._title)}</b>: returns and their correlations</p>{table}"
