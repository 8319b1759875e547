"""The figures and tables of each section of the report."""

from typing import Any

import pandas as pd
from plotly.graph_objects import Figure

from hmmfin import figures
from hmmfin.backtesting import BacktestResult, drawdowns
from hmmfin.backtesting.today import FAR
from hmmfin.figures.style import finish
from hmmfin.model import RegimeHMM
from hmmfin.predictive import Forecast
from hmmfin.report import tables, wording
from hmmfin.report.facts import Facts
from hmmfin.spelling import spell_date

Section = dict[str, Any]
_MOST_EPISODES = 200


def regime_section(facts: Facts, price_name: str) -> Section:
    status, episodes = facts.status, facts.episodes
    closes = status.prices["Close"].loc[status.labels.index].rename(price_name)
    return {
        "chart": figures.regime_chart(closes, status.regimes, status.labels),
        "table": tables.regime_table(facts),
        "scores": facts.result and tables.call_table(facts.result.call_scores),
        "episodes": episode_section(episodes, facts.unit),
        "worst": tables.episode_table(episodes.nsmallest(3, "drawdown"), facts.unit),
    }


def episode_section(latest_first: pd.DataFrame, unit: str) -> Section:
    return {"table": tables.episode_table(latest_first[:_MOST_EPISODES], unit), "count": len(latest_first)}


def risk_section(facts: Facts) -> Section:
    return {"fan": _fan(facts), "table": tables.risk_table(facts)}


def forecast_section(facts: Facts, result: BacktestResult) -> Section:
    # "No change" trails so far that it would flatten the other lines.
    rivals = {
        wording.FORECASTERS.get(name, name): frame for name, frame in result.baselines.items() if name != "no_change"
    }
    return {
        "breaches": figures.breach_chart(result.forecasts, 100 * facts.level),
        "tests": tables.risk_test_table(result.risk_tests),
        "calibration": figures.calibration_chart(result.forecasts),
        "gain": figures.gain_chart(result.forecasts, rivals),
        "scores": tables.score_table(result.scores),
    }


def strategy_section(result: BacktestResult) -> Section:
    rules = result.returns.assign(constant_hindsight=result.constant_hindsight).rename(columns=wording.RULES)
    return {
        "equity": figures.equity_chart(rules, drawdowns(rules.iloc[:, :2])),
        "performance": tables.performance_table(result.performance),
        "years": figures.years_chart(result.by_year.iloc[:, :2].rename(columns=wording.RULES)),
        "by_regime": tables.by_regime_table(result),
        "rival": wording.RULES[result.benchmark].lower(),
        "claimed": result.hindsight.performance.iloc[0],
        "disagreement": (result.labels != result.hindsight.labels).mean(),
    }


def model_section(model: object) -> Section:
    """How the hidden states were counted, if the model has a record of it."""
    states = getattr(model, "states_", model)
    if not isinstance(states, RegimeHMM):
        return {"states": None, "chart": None}
    selection = getattr(states, "selection_", ())
    if len(selection) < 2 or states is not model:  # Where states are grouped into regimes, their count matters little.
        return {"states": states, "chart": None}
    return {"states": states, "chart": states.plot_selection(), "table": tables.selection_table(selection)}


def _fan(facts: Facts) -> Figure | None:
    if not isinstance(forecast := facts.status.far_forecast, Forecast):
        return None
    closes = facts.status.prices["Close"]
    fan = figures.fan_chart(forecast.quantiles(), closes * facts.quoted.iloc[-1] / closes.iloc[-1], "")
    if facts.is_basket or facts.is_adjusted:
        fan.update_traces(name="Value" if facts.is_basket else "Adjusted, to the last close", selector=0)
    if facts.is_basket:
        fan.update_yaxes(title="Portfolio's value")
    return dated_fan(fan, closes.index, facts.bar)


def dated_fan(fan: Figure, dates: pd.DatetimeIndex, bar: str) -> Figure:
    """A fan chart with dates under its past, and no title."""
    past = {-ago: spell_date(dates[-1 - ago]) for ago in (30, 15, 0) if ago < len(dates)}
    ticks = past | {FAR: f"+{FAR}"}
    axis = {"title": f"{bar.capitalize()}s", "tickvals": list(ticks), "ticktext": list(ticks.values())}
    return finish(fan, height=340).update_xaxes(axis).update_layout(margin_r=20)
