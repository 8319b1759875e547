"""The report's opening: each answer as a short verdict, then the figures behind it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from hmmfin.backtesting.performance import SharpeInterval
from hmmfin.calls import NO_REGIMES, Call
from hmmfin.report import wording
from hmmfin.report.facts import Facts
from hmmfin.report.wording import counted, level, listed, number, percent, price, probability, share, small_percent
from hmmfin.spelling import spell_date

CHANCE = 0.05  # a p-value from here up is put down to chance
SURE = 0.7  # a call that is less likely than this is marked as doubtful
_FEWEST_CALLS = 20  # for a figure about what follows them
_A_TIE = 0.02  # in explained variance, or in accuracy


class Answer(NamedTuple):
    verdict: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.verdict} {self.detail}".strip()


class Card(NamedTuple):
    label: str
    value: str
    detail: str
    doubt: str = ""


def cards(facts: Facts) -> list[Card]:
    """The regime, the risk over each horizon, and the position."""
    return [_regime_card(facts), *(_risk_card(facts, bars) for bars in facts.horizons), _position_card(facts)]


def call_answer(call: Call, probabilities: pd.Series, bar: str) -> Answer:
    """The regime, since when, and how sure."""
    if call.regime == NO_REGIMES:
        return Answer("No regimes were found.", "One state describes the model's training window.")
    length = "" if call.changed else f" ({counted(call.bars, bar)})"
    verdict = f"{call.headline[:1].upper()}{call.headline[1:]}{length}."
    detail = f"Its probability is {probability(probabilities[call.regime])}."
    if (rival := probabilities.idxmax()) != call.regime:
        detail += f" It may be ending: {rival} is at {probability(probabilities[rival])}."
    return Answer(verdict, detail)


def regime_answer(facts: Facts) -> Answer:
    status, bar = facts.status, facts.bar
    verdict, *sentences = call_answer(status.call, status.probabilities, bar)
    if status.regime == NO_REGIMES:
        brief = ["The history is short, and a longer one may show some."] * (len(status.prices) < 500)
        return Answer(verdict, " ".join(sentences + brief))
    if not facts.has_probabilities:
        sentences = []
    if (status.labels == status.regime).sum() > _FEWEST_CALLS:
        volatility, growth = facts.summary.loc[status.regime, ["annual_volatility", "annual_return"]]
        trend = f", and the return at {percent(growth)}" * ("bear" in status.regimes)
        sentences.append(f"After such calls, volatility has run at {percent(volatility)} a year{trend}.")
    if facts.result is not None and not facts.result.is_brief:
        sentences.append(call_record(facts.result.call_scores, bar))
    return Answer(verdict, " ".join(sentences).strip())


def call_record(scores: pd.DataFrame, bar: str) -> str:
    """How the calls did beside the rule that needs no model."""
    ours, theirs = scores.iloc[:, 0]
    if np.isnan(ours) or np.isnan(theirs):
        return ""
    outcome = "matched" if abs(ours - theirs) < _A_TIE else "led" if ours > theirs else "trailed"
    if "explained" in scores:
        ahead = counted(scores["horizon"].iloc[0], bar)
        return (
            f"The calls {outcome} a banded EWMA: they explained {share(ours)} of the variation in the next {ahead}' "
            f"volatility, against {share(theirs)}."
        )
    return (
        f"The calls {outcome} a banded 200-day average: their balanced accuracy on bull and bear markets, as dated "
        f"afterwards, was {share(ours)}, against {share(theirs)}."
    )


def risk_answer(facts: Facts) -> Answer:
    near, *far = facts.horizons
    odds = f"{level(1 - facts.level)} chance"
    verdict = f"There is a {odds} of losing more than {_loss(facts, near)} in the next {facts.bar}."
    sentences = [f"Over {counted(bars, facts.bar)}, that loss is {_loss(facts, bars)}." for bars in far]
    if not facts.is_basket:
        close, used = facts.quoted.iloc[-1], facts.status.prices["Close"].iloc[-1]
        adjusted = "" if price(close) == price(used) else f" ({price(used)} adjusted)"
        floors = " or ".join(price(close * (1 - facts.value_at_risk(bars))) for bars in facts.horizons)
        sentences.append(f"From the last close of {price(close)}{adjusted}, that is a close below {floors}.")
    sentences.append(f"Volatility is forecast at {percent(facts.volatility)} a year.")
    return Answer(verdict, " ".join(sentences))


def forecast_answer(scores: pd.DataFrame, tests: pd.Series, is_default: bool = True) -> Answer:
    """Whether the VaR held at one level of `risk_tests`, who beat whom, and whether regimes had a part in it."""
    if np.isnan(tests["kupiec_p"]):
        return Answer("There are too few forecasts to judge them.")
    verdict = f"The {level(tests.name)} VaR {_var_fault(tests) or 'held up'}."
    sentences = [
        f"Out of sample it was passed {counted(tests['breaches'], 'time')}, where {number(tests['expected'], ',.1f')} "
        f"were expected. Basel's traffic light is {tests['traffic_light']}."
    ]
    if tests["christoffersen_p"] < CHANCE:
        sentences.append("The breaches came in clusters.")
    rivals = scores.iloc[1:].drop("no_regimes", errors="ignore")
    sure = rivals["lead_p"] < CHANCE
    outcomes = {
        "beat {} by more than chance": sure & (rivals["lead"] > 0),
        "could not be told apart from {}": ~sure,
        "lost to {} by more than chance": sure & (rivals["lead"] < 0),
    }
    names = rivals.rename(index=wording.FORECASTERS | {"no_change": "“no change”"}).index.astype(str)
    if clauses := [text.format(listed(list(names[which]))) for text, which in outcomes.items() if which.any()]:
        sentences.append(f"The forecasts {'; they '.join(clauses)}.")
    if "no_regimes" in scores.index:
        lead, p = scores.loc["no_regimes", ["lead", "lead_p"]]
        part = "the difference is within chance" if not p < CHANCE else f"they {'won' if lead > 0 else 'lost'}"
        rival = "the same forecasts" if is_default else "the default forecaster"
        sentences.append(f"Against {rival} with no regimes, {part}.")
    return Answer(verdict, " ".join(sentences))


def strategy_answer(facts: Facts) -> Answer:
    """Whether acting on it helped, what the rule is and holds, and the figures."""
    status, result = facts.status, facts.result
    assert result is not None
    verdict, figures = strategy_record(result.performance, result.benchmark, result.sharpe_interval)
    if result.is_brief:
        verdict = f"Too early to say, after only {counted(len(result.returns), facts.bar)}."
    start = spell_date(result.returns.index[0])
    return Answer(
        f"Did it help? {verdict}",
        f"{status.strategy} Its position now is {holdings(status.position)}. Since {start} {figures}",
    )


def strategy_record(performance: pd.DataFrame, benchmark: str, interval: SharpeInterval) -> tuple[str, str]:
    """The verdict, and the end of a sentence with the figures."""
    ours, held, constant = (performance.loc[rule] for rule in ("strategy", benchmark, "constant_hindsight"))
    rival = wording.RULES[benchmark].lower()
    if np.allclose(ours, held, equal_nan=True):
        return "It made no difference.", f"it never left the market, so it equals {rival}."
    if ours["exposure"] == ours["turnover"] == 0:
        return "It never entered the market.", f"{rival} returned {percent(held['annual_return'])} a year."
    if interval.low > 0:
        verdict = f"Yes: for its risk, it beat {rival} by more than chance."
    elif interval.high < 0:
        verdict = f"No: for its risk, it lost to {rival} by more than chance."
    elif interval.difference > 0:
        verdict = f"Not proven: for its risk it led {rival}, but within chance."
    else:
        verdict = f"No: for its risk it trailed {rival}, though within chance."
    return verdict, (
        f"it returned {percent(ours['annual_return'])} a year after costs, against {percent(held['annual_return'])}. "
        f"Its worst fall was {percent(-ours['max_drawdown'])}, against {percent(-held['max_drawdown'])}, or "
        f"{percent(-constant['max_drawdown'])} for a constant position of equal volatility."
    )


def holdings(position: float | pd.Series) -> str:
    if isinstance(position, pd.Series) and position.any():
        return wording.some([f"{share(weight)} {asset}" for asset, weight in position[position != 0].items()])
    return f"{share(np.sum(position))} invested"


def _loss(facts: Facts, bars: int) -> str:
    loss = facts.value_at_risk(bars)
    return small_percent(loss) + (f" ({wording.money(loss * facts.notional)})" if facts.notional else "")


def _var_fault(tests: pd.Series) -> str:
    miscounted = tests["kupiec_p"] < CHANCE
    if miscounted and tests["breaches"] > tests["expected"]:
        return "was passed too often"
    if tests["traffic_light"] != "green":
        return "has been passed too often lately"
    return "was too cautious" if miscounted else ""


def _regime_card(facts: Facts) -> Card:
    status = facts.status
    if status.regime == NO_REGIMES:
        return Card("Regime", status.regime, "one state is enough")
    chance, rival = status.probabilities[status.regime], status.probabilities.idxmax()
    if rival != status.regime:
        doubt = f"May be ending: {rival} is likelier"
    else:
        doubt = f"Only {probability(chance)} likely" if chance < SURE else ""
    detail = f"was {status.previous} until this close" if status.changed else status.call.since_in_words
    return Card("Regime", status.regime, detail, doubt or _price_doubt(facts))


def _risk_card(facts: Facts, bars: int) -> Card:
    loss, shortfall = facts.risk[bars].loc[facts.level]
    label = f"{level(facts.level)} VaR, {f'next {facts.unit}' if bars == 1 else counted(bars, facts.unit)}"
    fault = _var_fault(facts.result.risk_tests.loc[facts.level]) if facts.result else "has no backtest"
    tested = f"The next {facts.unit}'s VaR" if bars > 1 and facts.result else "The VaR"
    doubt = _price_doubt(facts) or (fault and f"{tested} {fault}")
    if facts.notional:
        detail = f"{small_percent(loss)} of {wording.money(facts.notional)}"
        return Card(label, wording.money(loss * facts.notional), detail, doubt)
    return Card(label, small_percent(loss), f"{small_percent(shortfall)} on average if passed", doubt)


def _position_card(facts: Facts) -> Card:
    position, result = facts.status.position, facts.result
    invested = share(np.sum(position))
    held = invested if result is None else share(np.sum(result.positions.iloc[-1]))
    short = -np.sum(np.minimum(position, 0)) * (np.max(position) > 0)
    detail = f"of wealth, net of {share(short)} short" if short else "of wealth invested"
    detail += "" if held == invested else f", moving from {held}"
    if result is None:
        doubt = "The strategy has no backtest"
    else:
        doubt = "" if result.sharpe_interval.low > 0 and not result.is_brief else "No proven edge"
    return Card("Strategy's position", invested, detail, doubt)


def _price_doubt(facts: Facts) -> str:
    return "Rests on doubtful prices" if facts.doubtful_lately else ""
