"""What a worker does with one ticker. It touches no file, so a cluster needs no shared disk."""

from collections.abc import Callable, Hashable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from hmmfin.backtesting import BacktestResult, Status, backtest, status
from hmmfin.backtesting.risk_tests import backtest_risk
from hmmfin.backtesting.scores import lead_p_value
from hmmfin.backtesting.terms import Settings
from hmmfin.backtesting.today import FAR
from hmmfin.calls import NO_REGIMES, describe
from hmmfin.engine import threads
from hmmfin.errors import DataError, held_warnings
from hmmfin.features.closes import returns_of
from hmmfin.predictive.frozen import as_distribution
from hmmfin.prices import Prices
from hmmfin.prices.boundary import usable_prices
from hmmfin.prices.calendars import without_gaps
from hmmfin.prices.checks import worth_a_warning


@dataclass(frozen=True)
class Outcome:
    """One ticker's row of plain numbers and text, with what the pages need; or why it has none.

    `history` has the `regime` called at each date, and as `turbulence` the probability of the regime `danger`.
    """

    row: dict[str, Any] = field(default_factory=dict)
    history: pd.DataFrame | None = None
    danger: str | None = None
    findings: list[str] = field(default_factory=list)
    report: str | None = None
    error: str | None = None


Job = Callable[..., Outcome]


def attempt(
    job: Job, ticker: Hashable, prices: Prices, options: dict[str, Any], alone: bool
) -> tuple[Hashable, Outcome]:
    """Run a job on one thread, unless it has the machine to itself. Whatever goes wrong is this ticker's alone."""
    try:
        with nullcontext() if alone else threads(1), held_warnings():  # The outcome carries the findings.
            findings = [fault.message for fault in worth_a_warning(usable_prices(prices)[1])]
            return ticker, replace(job(prices, str(ticker), **options), findings=findings)
    except DataError as error:
        return ticker, Outcome(error=str(error))
    except Exception as error:
        return ticker, Outcome(error=f"{type(error).__name__}: {error}")


def find_regimes(prices: Prices, name: str, **options: Unpack[Settings]) -> Outcome:
    """The status alone. The earlier calls are its model's, since those of real time would take a fit for each fold."""
    today = status(prices, **options)
    calls, returns = today.by_last_fit(), without_gaps(returns_of(today.prices))
    history = _history(calls.probabilities, calls.labels.mask(calls.labels.index >= today.since, today.regime))
    row = _standing(today)
    history.iloc[-1, history.columns.get_loc("turbulence")] = row["turbulence"]
    regime = describe(calls.labels, returns, calls.probabilities.columns, today.bars_per_year).reindex([today.regime])
    row["regime_duration"], row["regime_volatility"] = map(float, regime[["duration", "annual_volatility"]].iloc[0])
    row["overall_volatility"] = float(returns.std() * np.sqrt(today.bars_per_year))
    return Outcome(row | _caveats(today), history, _danger(today.probabilities.index))


def run_backtest(prices: Prices, name: str, scan_link: str | None = None, **options: Unpack[Settings]) -> Outcome:
    """With a `scan_link` for it to lead back to, the outcome has a report too."""
    result = backtest(prices, **options)
    ours, held = (result.performance.loc[rule] for rule in ("strategy", "buy_and_hold"))
    figures = {
        f"var_99_{FAR}_bars": _far_value_at_risk(result.status),
        **_forecast_record(result),
        **ours[["annual_return", "sharpe", "max_drawdown", "turnover"]],
        **held[["annual_return", "sharpe", "max_drawdown"]].add_prefix("buy_and_hold_"),
        "sharpe_gain_low": np.nan if result.is_brief else result.sharpe_interval.low,
        "sharpe_gain_high": np.nan if result.is_brief else result.sharpe_interval.high,
    }
    row = _standing(result.status) | {key: float(value) for key, value in figures.items()} | _caveats(result.status)
    outcome = Outcome(row, _history(result.regimes, result.labels), _danger(result.regimes.columns))
    if scan_link is None:
        return outcome
    from hmmfin.report.contents import report_on

    return replace(outcome, report=replace(report_on(result, name), scan_link=scan_link).html())


def _standing(today: Status) -> dict[str, Any]:
    """The columns that both scans have. Dates are on the ticker's own clock."""
    dates = {"since": today.since, "as_of": today.as_of, "start": today.prices.index[0]}
    next_bar, states = today.next_bar, getattr(today.model, "states_", today.model)
    value_at_risk, shortfall = next_bar.tail_risks((0.99, 0.975))
    return {
        "regime": today.regime,
        "probability": float(today.probabilities[today.regime]),
        **{name: date.tz_localize(None).isoformat() for name, date in dates.items()},
        "changed": today.changed,
        "previous": today.previous,
        "turbulence": float(today.probabilities.get(_danger(today.probabilities.index), 0.0)),
        "position": today.position,
        "bars": len(today.prices),
        "n_states": int(getattr(today.model, "n_states_", len(today.probabilities))),
        "converged": bool(getattr(states, "converged_", True)),
        "next_volatility": float(np.ravel(next_bar.std())[0] * np.sqrt(today.bars_per_year)),
        "var_99": float(value_at_risk[0, 0]),
        "es_99": float(shortfall[0, 0]),
        "es_975": float(shortfall[1, 0]),
    }


def _forecast_record(result: BacktestResult) -> dict[str, float]:
    """The few of `scores` that a row has. The whole table would take a fit of every baseline."""
    own, rival = (forecasts["log_score"].to_numpy() for forecasts in (result.forecasts, result.baseline("ewma")))
    tests = backtest_risk(result.forecasts.filter(["observed", "pit", "var_99"]))
    breaches, kupiec_p = tests.reindex([0.99], columns=["breaches", "kupiec_p"]).iloc[0]
    return {
        "log_score": own.mean(),
        "breaches_99": breaches / len(own),
        "kupiec_p_99": kupiec_p,
        "lead_over_ewma": 1000 * (own - rival).mean(),
        "lead_p": lead_p_value(own, rival),
    }


def _caveats(today: Status) -> dict[str, str]:
    return {"caveats": " ".join(today.caveats)}


def _far_value_at_risk(today: Status) -> float:
    forecast = today.far_forecast
    return np.nan if forecast is None else np.ravel(as_distribution(forecast).tail_risk(0.99))[0]


def _danger(regimes: pd.Index) -> str | None:
    """The worst regime. A model that found none has none."""
    return None if regimes[-1] == NO_REGIMES else regimes[-1]


def _history(probabilities: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
    turbulence = probabilities.get(_danger(probabilities.columns), 0.0)
    dates = labels.index.tz_localize(None).as_unit("us").rename(None)
    history = pd.DataFrame({"regime": labels, "turbulence": turbulence}).set_axis(dates)
    return history[~dates.duplicated(keep="last")]  # The hour that repeats when summer time ends.
