"""A fitted model's tables, diagnostics, live filter and files."""

import os
from html import escape
from typing import TYPE_CHECKING, Any

import pandas as pd

from hmmfin import storage
from hmmfin.model.explain import summary
from hmmfin.model.explain.uncertainty import Evidence
from hmmfin.model.inference import Inference

if TYPE_CHECKING:
    from hmmfin.model.explain.diagnostics import Diagnostics
    from hmmfin.model.live import Live


class Analysis(Inference):
    """The part of `RegimeHMM` that explains a fit and carries it elsewhere."""

    _gathered: tuple[Any, Evidence | None] = None, None  # the training data, and what was worked out from it

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each regime: return, volatility, expected duration, share of time and any regression slopes.

        Beside an estimate stand its standard error (`_se`; 0 on a boundary) and its interval at the confidence
        `level` (`_low`, `_high`). A fit on dated returns adds `annual_return` and `annual_volatility`.

        Examples
        --------
        >>> import hmmfin as hf
        >>> table = hf.RegimeHMM(2).fit(hf.log_returns(hf.sample_prices())).summary()
        >>> table[["volatility", "volatility_se"]].round(4)
                   volatility  volatility_se
        regime
        calm           0.0065         0.0002
        turbulent      0.0162         0.0004
        """
        return summary.summary(self._fit, self._evidence(), level)

    def parameters(self, level: float = 0.95) -> pd.DataFrame:
        """Every parameter by regime and name: `estimate`, `std_error`, `low`, `high`, and whether on a `boundary`.

        Examples
        --------
        >>> import hmmfin as hf
        >>> table = hf.RegimeHMM(2).fit(hf.log_returns(hf.sample_prices())).parameters()
        >>> table.loc[("calm", "move to turbulent"), ["estimate", "std_error"]].astype(float).round(3).tolist()
        [0.011, 0.003]
        """
        return summary.parameters(self._fit, self._evidence(), level)

    def diagnose(
        self, X: Any, *, exog: Any = None, transition_exog: Any = None, column: Any = None, lags: int = 20
    ) -> "Diagnostics":
        """Check the model against one `column` of `X` (the first by default), with autocorrelations up to `lags`.

        The result has `residuals`, `autocorrelations`, `tests` and `plot()`.

        Examples
        --------
        >>> import hmmfin as hf
        >>> returns = hf.log_returns(hf.sample_prices())
        >>> tests = hf.RegimeHMM(2).fit(returns).diagnose(returns).tests
        >>> bool((tests["statistic"] < tests["naive_statistic"]).all())
        True
        """
        from hmmfin.model.explain.diagnostics import Diagnostics

        return Diagnostics.of(self._fit, *self._fit.prepare(X, exog, transition_exog), column, lags)

    def live(self, X: Any, *, exog: Any = None, transition_exog: Any = None) -> "Live":
        """A filter that stands at the end of the history `X` and takes one new observation at a time.

        Examples
        --------
        >>> import hmmfin as hf
        >>> returns = hf.log_returns(hf.sample_prices())[:"2017"]
        >>> live = hf.RegimeHMM(2).fit(returns).live(returns)
        >>> live.probabilities.idxmax()
        'calm'
        >>> live.update(-0.04).forecast.volatility < live.update(-0.04).forecast.volatility
        True
        >>> live.probabilities.idxmax()
        'turbulent'
        """
        from hmmfin.model.live import Live

        return Live(self, X, exog, transition_exog)

    def save(self: Any, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, whole or not at all. The file holds none of the training rows.

        Examples
        --------
        >>> import tempfile
        >>> import hmmfin as hf
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     hf.RegimeHMM(2).fit(hf.log_returns(hf.sample_prices())).save(f"{folder}/model.json")
        ...     hf.load_model(f"{folder}/model.json").regime_names_
        ['calm', 'turbulent']
        """
        storage.write(path, "RegimeHMM", self.to_dict())

    def to_dict(self: Any) -> dict[str, Any]:
        """The fitted model as JSON's types."""
        from hmmfin.model import files

        return files.model_to_dict(self)

    @staticmethod
    def from_dict(payload: Any) -> Any:
        """The inverse of `to_dict`."""
        from hmmfin.model import files

        return files.model_from_dict(payload)

    def to_hmmlearn(self: Any) -> Any:
        """The same model as a `GaussianHMM`, `GMMHMM`, `CategoricalHMM` or `PoissonHMM`, with equal scores.

        Examples
        --------
        >>> import hmmfin as hf
        >>> returns = hf.log_returns(hf.sample_prices()).to_frame()
        >>> model = hf.RegimeHMM(2, emission="gaussian").fit(returns)
        >>> abs(model.to_hmmlearn().score(returns) - model.score(returns)) < 1e-6
        True
        """
        from hmmfin.model import exchange

        return exchange.to_hmmlearn(self)

    @staticmethod
    def from_hmmlearn(model: Any) -> Any:
        """A fitted `RegimeHMM` with exactly the parameters, state order and start of one of hmmlearn's models.

        Examples
        --------
        >>> import hmmfin as hf
        >>> from hmmlearn.hmm import PoissonHMM
        >>> given = PoissonHMM(2)
        >>> given.startprob_, given.transmat_, given.lambdas_ = [1, 0], [[0.9, 0.1], [0.2, 0.8]], [[9], [2]]
        >>> hf.RegimeHMM.from_hmmlearn(given).predict([8, 11, 0, 1])
        array([0, 0, 1, 1])
        """
        from hmmfin.model import exchange

        return exchange.from_hmmlearn(model)

    def _evidence(self) -> Evidence | None:
        """Worked out on first use after each fit; a loaded model has it from its file."""
        data = getattr(self, "_training", None)
        if data is not None and data is not self._gathered[0]:
            self._gathered = data, Evidence.gather(self._fit, data, getattr(self, "_dates", None))
        return self._gathered[1]

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """In a notebook a fitted model shows its summary, in place of scikit-learn's diagram."""
        if "fitted_" not in vars(self):
            return super()._repr_mimebundle_(**options)  # type: ignore[misc]
        table = self.summary()
        html = f"<p><code>{escape(repr(self))}</code></p>{table._repr_html_()}"
        return {"text/plain": f"{self!r}\n\n{table!r}", "text/html": html}
