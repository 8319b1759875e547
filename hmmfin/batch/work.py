"""What a worker does with one ticker. It touches no file, so a cluster needs no shared disk."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from hmmfin.backtesting import backtest, score_forecasts, walk_forward
from hmmfin.calls import by_turbulence, turbulence_order
from hmmfin.engine import threads
from hmmfin.errors import DataError, held_warnings
from hmmfin.features import build
from hmmfin.features.closes import returns_of
from hmmfin.forecasting import EWMA
from hmmfin.model import RegimeHMM
from hmmfin.prices import bars_per_year
from hmmfin.prices.boundary import usable_prices
from hmmfin.report.today import HORIZON, forecast_from, latest_call


@dataclass(frozen=True)
class Outcome:
    """One ticker's row of plain numbers and text, with what the pages need; or why it has none."""

    row: dict[str, Any] = field(default_factory=dict)
    turbulence: pd.Series | None = None
    findings: list[str] = field(default_factory=list)
    report: str | None = None
    error: str | None = None


Job = Callable[..., Outcome]


def attempt(job: Job, ticker: Any, prices: Any, options: dict[str, Any], alone: bool) -> tuple[Any, Outcome]:
    """Run a job on one thread, unless it has the machine to itself. Whatever goes wrong is this ticker's alone."""
    try:
        with nullcontext() if alone else threads(1), held_warnings():  # The outcome carries the findings.
            checked, faults = usable_prices(prices)
            outcome = job(checked, str(ticker), **options)
            findings = [fault.message for fault in faults if fault.kind != "copied opens"]
            return ticker, replace(outcome, findings=findings)
    except DataError as error:
        return ticker, Outcome(error=str(error))
    except Exception as error:
        return ticker, Outcome(error=f"{type(error).__name__}: {error}")


def find_regimes(prices: pd.DataFrame, name: str, model: RegimeHMM, features: Any) -> Outcome:
    returns = returns_of(prices)
    observed = returns if features is None else build(prices, features)
    fitted = clone(model).fit(observed)
    probabilities = fitted.predict_proba(observed)
    order = turbulence_order(fitted, probabilities, returns)
    probabilities = by_turbulence(probabilities, order)
    row = _standing(prices, probabilities, fitted)
    state, yearly = order[probabilities.columns.get_loc(row["regime"])], bars_per_year(prices.index)
    stay = fitted.transmat_[state, state]
    # A regime that has never been left has no duration to speak of.
    row["regime_duration"] = float(1 / (1 - stay)) if stay < 1 - 1 / len(prices) else np.nan
    if features is None or observed.columns[0] == "log_return":
        row["regime_volatility"] = float(np.sqrt(fitted.covars_[state, 0, 0] * yearly))
        row["overall_volatility"] = float(returns.std() * np.sqrt(yearly))
    return Outcome(row, _turbulence(probabilities))


def run_backtest(prices: pd.DataFrame, name: str, reports: bool, **options: Any) -> Outcome:
    result = backtest(prices, **options)
    schedule = {key: result.settings[key] for key in ("min_train", "window", "refit_every")}
    scores = score_forecasts({"own": result.forecasts, "ewma": walk_forward(prices, EWMA(), **schedule)})
    risk = forecast_from(prices, result.forecaster, schedule["window"])[1].to_frame()
    ours, held = (result.performance.loc[rule] for rule in ("strategy", "buy_and_hold"))
    figures = {
        "next_volatility": risk["volatility"].iloc[0] * np.sqrt(result.bars_per_year),
        **risk.iloc[0][["var_99", "es_99"]],
        f"var_99_{HORIZON}_bars": risk["var_99"].iloc[-1],
        **scores.loc["own", ["log_score", "breaches_99", "kupiec_p_99"]],
        "lead_over_ewma": scores.loc["ewma", "lead"],
        "lead_p": scores.loc["ewma", "lead_p"],
        **ours[["annual_return", "sharpe", "max_drawdown", "turnover"]],
        **held[["annual_return", "sharpe", "max_drawdown"]].add_prefix("buy_and_hold_"),
        "sharpe_gain_low": result.sharpe_interval.low,
        "sharpe_gain_high": result.sharpe_interval.high,
    }
    row = _standing(prices, result.regimes, result.model) | {key: float(value) for key, value in figures.items()}
    if not reports:
        return Outcome(row, _turbulence(result.regimes))
    from hmmfin.report.contents import report_on

    return Outcome(row, _turbulence(result.regimes), report=report_on(result, name).html())


def _standing(prices: pd.DataFrame, probabilities: pd.DataFrame, model: RegimeHMM) -> dict[str, Any]:
    call = latest_call(probabilities)
    return {
        "regime": call.regime,
        "probability": call.probability,
        "since": call.since.tz_localize(None).isoformat(),
        "as_of": prices.index[-1].tz_localize(None).isoformat(),
        "bars": len(prices),
        "n_states": model.n_states_,
        "converged": bool(model.converged_),
    }


def _turbulence(probabilities: pd.DataFrame) -> pd.Series:
    """The last regime's probability, on the local clock. A model that found one regime has no turbulent one."""
    dates = probabilities.index.tz_localize(None).as_unit("us").rename(None)
    series = pd.Series(probabilities.to_numpy()[:, -1] * (probabilities.shape[1] > 1), dates)
    return series[~dates.duplicated(keep="last")]  # The hour that repeats when summer time ends.
