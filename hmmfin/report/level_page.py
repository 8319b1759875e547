"""The report on a series of levels, such as a rate, a spread or growth."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from hmmfin import figures
from hmmfin.backtesting.today import FAR
from hmmfin.calls import NO_REGIMES, Calls, Confirmation
from hmmfin.model import RegimeHMM
from hmmfin.report import answers, sections, tables, wording
from hmmfin.report.answers import Answer
from hmmfin.report.page import render
from hmmfin.report.wording import counted, figure
from hmmfin.spelling import bar_name, iso_date, spell_date, spell_setting


@dataclass(frozen=True, eq=False)
class LevelReport:
    """A dated series, as a fitted model of levels reads it."""

    series: pd.Series
    model: RegimeHMM

    @cached_property
    def calls(self) -> Calls:
        return Calls(self.model.predict_proba(self.series), Confirmation())

    @cached_property
    def forecast(self) -> Any:
        return self.model.forecast(self.series, FAR)

    @cached_property
    def bar(self) -> str:
        return bar_name(self.series.index)

    @property
    def answers(self) -> dict[str, Answer]:
        call, ahead = self.calls.latest, self.forecast.to_frame()
        regime = answers.call_answer(call, self.calls.probabilities.iloc[-1], self.bar)
        if call.regime == NO_REGIMES:
            regime = regime._replace(detail="With lags (--lags), a model may find some.")
        near, far = (_range(ahead.iloc[row]) for row in (0, -1))
        last = f"The last value is {figure(self.series.iloc[-1])}, on {spell_date(call.as_of)}."
        forecast = Answer(f"Next {self.bar}: {near}.", f"In {counted(FAR, self.bar)}: {far}. {last}")
        return {"Regime": regime, "Forecast": forecast}

    def to_dict(self) -> dict[str, Any]:
        """The keys of a `Status` that a level has, with its last value and its forecast."""
        call = self.calls.latest
        return {
            "regime": call.regime,
            "probabilities": self.calls.probabilities.iloc[-1].to_dict(),
            "since": iso_date(call.since, self.series.index),
            "changed": call.changed,
            "previous": call.previous,
            "as_of": iso_date(call.as_of, self.series.index),
            **dict.fromkeys(("position", "var_99", "es_975")),
            "level": float(self.series.iloc[-1]),
            "forecast": self.forecast.to_frame().iloc[0].to_dict(),
            "model": spell_setting(self.model),
        }

    def html(self, name: str, origin: str, command: str) -> str:
        calls, unit = self.calls, self.bar.removeprefix("trading ")
        summary = self.model.summary().assign(now=calls.probabilities.iloc[-1])
        columns: tables.Headings = {
            "now": ("Probability now", wording.probability),
            "mean": ("Mean", figure),
            "volatility": ("Standard deviation", figure),
            "share": ("Share of time", wording.share),
            "duration": (f"Mean stay, {unit}s", wording.whole),
        }
        return render(
            "levels.html",
            report=self,
            name=name,
            levels=figures.regime_chart(self.series, calls.probabilities, calls.labels, log=False),
            regimes=tables.spelled(summary, columns, "Regime"),
            runs=sections.episode_section(self.model.episodes(self.series)[::-1], unit),
            fan=sections.dated_fan(self.forecast.plot(), self.series.index, self.bar),
            model=sections.model_section(self.model),
            command=command,
            settings={"source": origin, "model": spell_setting(self.model)},
        )


def _range(quantiles: pd.Series) -> str:
    return f"{figure(quantiles['q50'])}, with a 90% range of {figure(quantiles['q05'])} to {figure(quantiles['q95'])}"
