"""What a forecaster typically knows in each regime, so that it can forecast as if today were such a day."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hmmfin import calls
from hmmfin.errors import DataError
from hmmfin.forecasting.averages import N_AVERAGES, N_SIZES
from hmmfin.forecasting.level import Level, boundaries
from hmmfin.forecasting.members import Members
from hmmfin.forecasting.reading import Reading
from hmmfin.forecasting.scale import Scale, ScalePaths
from hmmfin.forecasting.sizes import Bars
from hmmfin.predictive import JointOutlook
from hmmfin.predictive.joint_mixture import growth_by_asset
from hmmfin.predictive.joint_outlook import matrix_power
from hmmfin.storage import numbers, require

_NAMES = calls.names(3)
_FEWEST_BARS = 5


@dataclass(frozen=True)
class Scenario:
    """Averages over a training window's closes in one regime."""

    levels: np.ndarray  # (assets,)
    averages: np.ndarray  # (assets, the scale's averages)
    correlations: np.ndarray
    probabilities: np.ndarray  # of the members' states

    def imposed_on(self, joint: JointOutlook, remember: bool) -> JointOutlook:
        """The view from one date, with these in the place of its own. Its calendar and its tail stay."""
        feedbacks = []
        for feedback, level, averages in zip(joint.feedbacks, self.levels, self.averages):
            assert isinstance(feedback, ScalePaths)
            feedbacks.append(feedback.restarted(level, averages))
        roots = joint.roots._replace(latest=matrix_power(self.correlations[None], 0.5, 1e-9))
        chain = replace(joint.chain, probabilities=self.probabilities[None]) if remember else joint.chain
        return replace(joint, chain=chain, roots=roots, feedbacks=feedbacks)

    def to_dict(self) -> dict[str, Any]:
        return {name: values.tolist() for name, values in vars(self).items()}

    @classmethod
    def from_dict(cls, entry: dict[str, Any], n_assets: int, n_states: int) -> "Scenario":
        scenario = cls(
            numbers(entry["levels"], "levels", (n_assets,), 1e-30, 1e30),
            numbers(entry["averages"], "averages", (n_assets, N_AVERAGES), -1e30, 1e30),
            numbers(entry["correlations"], "correlations", (n_assets, n_assets), -1.01, 1.01),
            numbers(entry["probabilities"], "probabilities", (n_states,), 0, 1),
        )
        require((scenario.averages[:, :N_SIZES] > 0).all(), "A scenario's average sizes must be positive")
        require(np.isclose(scenario.probabilities.sum(), 1), "A scenario's probabilities must sum to 1")
        return scenario


def find_scenarios(training: Reading, members: Members) -> dict[str, Scenario]:
    """One for each regime that the training window has. A basket's regimes are its equally weighted portfolio's."""
    level = _level(training)
    bands = np.searchsorted(boundaries(level), level)
    probabilities = training.chain(members, len(level)).probabilities
    scenarios = {}
    for band, name in enumerate(_NAMES):
        if len(rows := np.flatnonzero(bands == band)) >= _FEWEST_BARS:
            levels, averages = zip(*(state.typical_of(rows + 1) for state in training.states))
            roots = training.roots.latest[rows + 1]
            correlations = (roots @ roots).mean(axis=0)
            scenarios[name] = Scenario(np.array(levels), np.array(averages), correlations, probabilities[rows].mean(0))
    return scenarios


def scenario_named(scenarios: dict[str, Scenario], name: str) -> Scenario:
    """Look one up, or say why there is none."""
    if name not in _NAMES:
        raise ValueError(f"start must be one of {', '.join(_NAMES)}; got {name!r}.")
    if not scenarios:
        raise DataError("This pool was saved before pools had scenarios. Fit and save it again.")
    if name not in scenarios:
        raise DataError(
            f"The training window has next to no {name} bars, so nothing is known of them. It has "
            f"{' and '.join(scenarios)} ones. Fit on a longer history."
        )
    return scenarios[name]


def _level(training: Reading) -> np.ndarray:
    first, n_assets = training.states[0], len(training.states)
    if n_assets == 1:
        return Level.of(first.scale, first.bars).values
    returns = growth_by_asset(training.returns, np.full(n_assets, 1 / n_assets)).sum(axis=1)
    portfolio = Bars.of_returns(returns, first.bars.minutes)
    return Level.of(Scale.fit(portfolio), portfolio).values
