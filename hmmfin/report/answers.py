"""The report's opening: what the results say, in plain words."""

import numpy as np
import pandas as pd

from hmmfin.backtesting import BacktestResult
from hmmfin.backtesting.performance import SharpeInterval
from hmmfin.calls import CONFIRMATION
from hmmfin.report import wording
from hmmfin.report.today import HORIZON, Today
from hmmfin.report.wording import counted, number, percent, price, probability, small_percent
from hmmfin.spelling import spell_date

CHANCE = 0.05  # a p-value from here up is put down to chance


def answers(today: Today, result: BacktestResult | None) -> dict[str, str]:
    """Each question's answer, by a word for the question."""
    found = {"Regime": regime_answer(today), "Risk": risk_answer(today)}
    if result is None:
        return found
    bars, bar = len(result.returns), wording.bar_name(result.bars_per_year)
    brief = f" That is only {counted(bars, bar)}: too few to trust." if bars < min(result.bars_per_year, 250) else ""
    return found | {
        "Forecasts": forecast_answer(result.scores),
        "Strategy": strategy_answer(result.performance, result.sharpe_interval, result.returns.index[0]) + brief,
    }


def regime_answer(today: Today) -> str:
    if today.model.n_states_ == 1:
        found = "No regimes were found" if today.model.n_states == "auto" else "The model has no regimes"
        brief = " It is short, and a longer one may show some." if len(today.prices) < 500 else ""
        return f"{found}: one state describes the whole history.{brief}"
    call, bar, latest = today.call, wording.bar_name(today.bars_per_year), today.probabilities.iloc[-1]
    regime = today.model.summary().loc[call.regime]
    since = "the history began" if call.bars == len(today.probabilities) else spell_date(call.since)
    stay = regime["duration"]
    lasts = f"lasts {counted(stay, bar)} on average" if stay < len(today.prices) else "has yet to be seen to end"
    yearly = regime["volatility"] * np.sqrt(today.bars_per_year)
    answer = (
        f"The regime has been {call.regime} since {since} ({counted(call.bars, bar)}). Such a regime {lasts}, with "
        f"volatility of {percent(yearly)} a year. Its probability at the last close is {probability(call.probability)}"
    )
    if latest.idxmax() == call.regime:
        return f"{answer}."
    return (
        f"{answer}, so it may be ending: {latest.idxmax()} is at {probability(latest.max())}, and takes over at "
        f"{CONFIRMATION:.0%}."
    )


def risk_answer(today: Today) -> str:
    close, bar = today.prices["Close"].iloc[-1], wording.bar_name(today.bars_per_year)
    near, far = today.risk["var_99"].iloc[[0, -1]]
    return (
        f"From {price(close)}, there is one chance in a hundred of a close below {price(close * np.exp(-near))} "
        f"after one {bar} (a VaR of {small_percent(near)}), and of one below {price(close * np.exp(-far))} "
        f"after {counted(HORIZON, bar)} ({small_percent(far)})."
    )


def forecast_answer(scores: pd.DataFrame) -> str:
    """Who beat whom, whether regimes had a part in it, and whether the VaR held."""
    own, rivals = scores.iloc[0], scores.iloc[1:].drop("no_regimes", errors="ignore")
    if np.isnan(own["kupiec_p_99"]):
        return "There are too few out-of-sample forecasts to judge them."
    sure = rivals["lead_p"] < CHANCE
    outcomes = {
        "beat {} by more than chance": sure & (rivals["lead"] > 0),
        "could not be told apart from {}": ~sure,
        "lost to {} by more than chance": sure & (rivals["lead"] < 0),
    }
    names = rivals.rename(index=wording.FORECASTERS | {"no_change": "“no change”"}).index.astype(str)
    clauses = [text.format(wording.listed(list(names[which]))) for text, which in outcomes.items() if which.any()]
    sentences = [f"Out of sample, the risk forecasts {'; they '.join(clauses)}."] if clauses else []
    if "no_regimes" in scores.index:
        lead, p = scores.loc["no_regimes", ["lead", "lead_p"]]
        part = "the difference is within chance" if not p < CHANCE else f"they {'won' if lead > 0 else 'lost'}"
        sentences.append(f"Against the same volatility scale with no regimes, {part}.")
    often = "more often" if own["breaches_99"] > 0.01 else "less often"
    verdict = f"{often} than chance explains" if own["kupiec_p_99"] < CHANCE else "which is within chance of 1%"
    return " ".join([*sentences, f"Losses passed the 99% VaR {own['breaches_99']:.1%} of the time, {verdict}."])


def strategy_answer(performance: pd.DataFrame, interval: SharpeInterval, start: pd.Timestamp) -> str:
    """Return, drawdown and Sharpe ratio, each beside the simple alternative."""
    rules = "strategy", "buy_and_hold", "moving_average", "constant_hindsight"
    ours, held, average, constant = (performance.loc[rule] for rule in rules)
    if ours["exposure"] == 1 and ours["turnover"] < 1e-9:
        return f"Since {spell_date(start)} the strategy never left the market, so it equals buy and hold."
    if ours["exposure"] == ours["turnover"] == 0:
        stayed_out = f"Since {spell_date(start)} the strategy never entered the market"
        return f"{stayed_out}, while buy and hold returned {percent(held['annual_return'])} a year."
    verdict = "better" if interval.low > 0 else "worse" if interval.high < 0 else None
    return (
        f"Since {spell_date(start)} the strategy returned {percent(ours['annual_return'])} a year after costs, against "
        f"{percent(held['annual_return'])} for buy and hold. Its worst fall was {percent(-ours['max_drawdown'])}, "
        f"against {percent(-held['max_drawdown'])}, or {percent(-constant['max_drawdown'])} for a constant position of "
        f"equal volatility. Its Sharpe ratio of {number(ours['sharpe'])}, against {number(held['sharpe'])}, "
        + (f"is {verdict} by more than chance." if verdict else "differs by no more than chance.")
        + f" A 200-day average had a ratio of {number(average['sharpe'])} and fell {percent(-average['max_drawdown'])}."
    )
