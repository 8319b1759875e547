"""From state probabilities to regime calls: names, labels, the latest call, and episodes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from hmmfin.spelling import spell_date

CONFIRMATION = 0.8
NO_REGIMES = "no regimes"

_NAMES = {
    "volatility": [
        ("calm", "turbulent"),
        ("calm", "unsettled", "turbulent"),
        ("calm", "normal", "unsettled", "turbulent"),
        ("calm", "mild", "normal", "unsettled", "turbulent"),
    ],
    "mean": [("low", "high"), ("low", "middle", "high")],
}


def names(n_states: int, by: str = "volatility") -> tuple[str, ...]:
    """What states are called once they are in rising order of "volatility" or of "mean".

    Examples
    --------
    >>> names(3), names(4, by="mean")
    (('calm', 'unsettled', 'turbulent'), ('low', 'level 1', 'level 2', 'high'))
    """
    if n_states == 1:
        return (NO_REGIMES,)
    if n_states - 2 < len(_NAMES[by]):
        return _NAMES[by][n_states - 2]
    first, last = _NAMES[by][0]
    return (first, *(f"level {k}" for k in range(1, n_states - 1)), last)


def exposures(n_regimes: int) -> np.ndarray:
    """The default share of wealth at risk in each regime, from the safest to the most dangerous."""
    return np.linspace(1, 0, n_regimes)


def confirmed(
    probabilities: np.ndarray, threshold: float = CONFIRMATION, standing: int | None = None, easing: float | None = None
) -> np.ndarray:
    """Each row's state. A call stands until the other states together reach `threshold`; then the likeliest takes over.

    `standing` is the call before the first row. Without one, the first call is the likeliest state. `easing`
    takes the place of `threshold` for a move to an earlier state, so that danger can be left more slowly than entered.

    Examples
    --------
    >>> confirmed(np.array([[0.9, 0.1, 0.0], [0.3, 0.6, 0.1], [0.0, 0.45, 0.55]]))
    array([0, 0, 2])
    """
    if not 0 <= threshold <= 1:
        raise ValueError(f"confirm must be a probability, such as {CONFIRMATION}, not {threshold!r}.")
    likeliest, n_rows = probabilities.argmax(1), len(probabilities)
    endings = []
    for state, own in enumerate(probabilities.T):
        needed = np.where(likeliest < state, easing or threshold, threshold)
        endings.append(np.append(np.flatnonzero((1 - own >= needed) & (likeliest != state)), n_rows))
    states = np.empty(n_rows, dtype=int)
    row, state = 0, likeliest[0] if standing is None else standing
    while (end := endings[state][endings[state].searchsorted(row)]) < n_rows:
        states[row:end] = state
        row, state = end, likeliest[end]
    states[row:] = state
    return states


class Confirmation(NamedTuple):
    """The probability of the other regimes that ends a call: towards danger, and away from it."""

    rising: float = CONFIRMATION
    easing: float = CONFIRMATION


class Call(NamedTuple):
    """The regime at the close `as_of`, called for `bars` closes from `since`. `previous` is the one before, if any."""

    regime: str
    since: pd.Timestamp
    as_of: pd.Timestamp
    bars: int
    previous: str | None

    @property
    def changed(self) -> bool:
        """Whether this close ended another regime."""
        return self.bars == 1 and self.previous is not None

    @property
    def since_in_words(self) -> str:
        """A first call may have begun earlier."""
        return f"since {'' if self.previous else 'at least '}{spell_date(self.since)}"

    @property
    def headline(self) -> str:
        """The regime, and when it began."""
        if self.changed:
            return f"{self.regime}, changed from {self.previous} at this close"
        return f"{self.regime} {self.since_in_words}"


@dataclass(frozen=True, eq=False)
class Calls:
    """Dated probabilities, with a column for each regime from the safest to the most dangerous, and their calls."""

    probabilities: pd.DataFrame
    confirmation: Confirmation
    standing: Call | None = None  # known to have stood at one of the dates; later calls carry on from it
    ticks: tuple[int, ...] = ()  # rows whose price proved false; later calls carry on as if they had not been
    states: np.ndarray | None = None  # if they were called on other dates

    @cached_property
    def labels(self) -> pd.Series:
        """The regime called at each date."""
        states, values = self._states.copy(), self.probabilities.to_numpy()
        for row in self.ticks:
            states[row] = self._confirm(values[row : row + 1], states[row - 1])[0]
        return self._named(states)

    @property
    def lasting_labels(self) -> pd.Series:
        """The same, without the calls that a bad tick made and the next bar withdrew."""
        return self._named(self._states)

    @property
    def latest(self) -> Call:
        """The call at the last date."""
        return self.at(len(self.probabilities) - 1)

    def at(self, row: int) -> Call:
        """The call at one row."""
        dates, names, states = self.probabilities.index, self.probabilities.columns, self._states[: row + 1]
        first = int(np.flatnonzero(np.diff(states, prepend=-1))[-1])
        if self.standing and self._standing_row is not None and first <= self._standing_row <= row:
            return self.standing._replace(as_of=dates[row], bars=self.standing.bars + row - self._standing_row)
        previous = names[states[first - 1]] if first else None
        return Call(names[states[row]], dates[first], dates[row], row + 1 - first, previous)

    def settled_at(self, row: int) -> bool:
        """Whether the call at this row, and its start, would be the same whatever came before the first date."""
        known = self._lasting[: row + 1 - self.at(row).bars]
        return len(known) > 0 and len({self._confirm(known, state)[-1] for state in range(known.shape[1])}) == 1

    def taken(self, rows: pd.Series) -> "Calls":
        """The calls at these `rows`, on the dates that index them."""
        states = self.probabilities.columns.get_indexer(self.labels)[rows]
        return Calls(self.probabilities.iloc[rows].set_axis(rows.index), self.confirmation, states=states)

    @cached_property
    def _standing_row(self) -> int | None:
        if self.standing is None:
            return None
        # By the date's own clock, since a file does not keep the time zone.
        rows = np.flatnonzero(self.probabilities.index.tz_localize(None) == self.standing.as_of.tz_localize(None))
        return int(rows[-1]) if len(rows) else None

    @cached_property
    def _lasting(self) -> np.ndarray:
        """The probabilities, where a tick's row repeats the one before and so changes no call."""
        values = self.probabilities.to_numpy(copy=True)
        for row in self.ticks:
            values[row] = values[row - 1]
        return values

    @cached_property
    def _states(self) -> np.ndarray:
        if self.states is not None:
            return self.states
        states = self._confirm(self._lasting, None)
        if self.standing and (row := self._standing_row) is not None:
            states[row] = self.probabilities.columns.get_loc(self.standing.regime)
            states[row + 1 :] = self._confirm(self._lasting[row + 1 :], states[row])
        return states

    def _confirm(self, values: np.ndarray, standing: int | None) -> np.ndarray:
        return confirmed(values, self.confirmation.rising, standing, self.confirmation.easing)

    def _named(self, states: np.ndarray) -> pd.Series:
        names = self.probabilities.columns.to_numpy(dtype=object)
        return pd.Series(names[states], self.probabilities.index, name="regime")


def describe(labels: pd.Series, log_returns: pd.Series, regimes: pd.Index, bars_per_year: float) -> pd.DataFrame:
    """A row for each regime: its share of the calls, its mean stay, and the bars that followed its calls."""
    following = log_returns.shift(-1).loc[labels.index]
    called = pd.Categorical(labels, regimes)
    returns = following.groupby(called, observed=False)
    n_runs = (labels != labels.shift()).groupby(called, observed=False).sum()
    table = {
        "share": returns.size() / len(labels),
        "duration": returns.size() / n_runs,
        "annual_return": np.expm1(returns.mean() * bars_per_year),
        "annual_volatility": returns.std() * np.sqrt(bars_per_year),
    }
    return pd.DataFrame(table).set_axis(regimes.rename("regime"))


def episodes(labels: pd.Series, log_returns: np.ndarray | None = None) -> pd.DataFrame:
    """Each unbroken run of one label. With returns, the simple return over it and its deepest fall from a peak."""
    names = labels.to_numpy()
    heads = np.flatnonzero(np.append(True, names[1:] != names[:-1]))
    lengths = np.diff(heads, append=len(names))
    tails = heads + lengths - 1
    table = pd.DataFrame(
        {"regime": names[heads], "start": labels.index[heads], "end": labels.index[tails], "length": lengths}
    )
    if log_returns is not None:
        run = np.repeat(np.arange(len(heads)), lengths)
        level = pd.Series(np.nan_to_num(log_returns)).groupby(run).cumsum()
        fall = level - level.groupby(run).cummax().clip(lower=0)
        table["return"] = np.expm1(level.to_numpy()[tails])
        table["drawdown"] = np.expm1(fall.groupby(run).min().to_numpy())
    return table
