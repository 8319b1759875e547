"""A fitted model's tables: one row for each regime, and one for each parameter."""

import shutil
import textwrap
from collections.abc import Iterator
from html import escape
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

from hmmfin.model.explain.uncertainty import Evidence, quantities
from hmmfin.model.fitted import Fitted

_MOST_SYMBOLS = 10  # that the summary shows
_BESIDE = ("se", "low", "high")
_AS_RETURNS = {
    **dict.fromkeys(["return", "volatility"], "z.3%"),
    **dict.fromkeys(["share", "annual_return", "annual_volatility"], "z.1%"),
    "duration": ",.1f",
}

# Each quantity's label, whose fields name its axes after the regime's, and the range that its interval keeps to.
_QUANTITIES = {
    "mean": ("mean of {column}", "any"),
    "volatility": ("volatility of {column}", "positive"),
    "correlation": ("correlation of {column} and {other}", "correlation"),
    "coefficient": ("{term} for {column}", "any"),
    "weight": ("component {component}: weight", "probability"),
    "component_coefficient": ("component {component}: {term} for {column}", "any"),
    "component_volatility": ("component {component}: volatility of {column}", "positive"),
    "component_correlation": ("component {component}: correlation of {column} and {other}", "correlation"),
    "rate": ("rate of {column}", "positive"),
    "symbols": ("probability of {symbol}", "probability"),
    "duration": ("duration", "duration"),
    "transition": ("move to {regime}", "probability"),
    "logit": ("log odds of {regime}: {driver}", "any"),
    "start": ("start", "probability"),
    "dof": ("degrees of freedom", "dof"),
    "zero_share": ("share of zeros in {column}", "probability"),
}
_SHARED = ("dof", "zero_share")


class Report(pd.DataFrame):
    """A DataFrame that prints whole, between a title and notes. Whatever is derived from it is a plain DataFrame."""

    _metadata: ClassVar[list[str]] = ["title", "notes"]
    title: str = ""
    notes: tuple[str, ...] = ()

    def _cells(self) -> pd.DataFrame:
        return self.map(_spell)

    def __repr__(self) -> str:
        width = shutil.get_terminal_size((100, 24)).columns
        table = self._cells().to_string(line_width=width if isinstance(self, Summary) else None)
        title, *notes = (textwrap.fill(text, width) for text in (self.title, *self.notes))
        return "\n\n".join(filter(None, [title, table, "\n".join(notes)]))

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        return f"<div><p><b>{escape(self.title)}</b></p>{self._cells().to_html()}{notes}</div>"


class Summary(Report):
    """A row for each regime. In print, the columns that end in _se, _low and _high go under their estimate."""

    _metadata: ClassVar[list[str]] = [*Report._metadata, "level"]
    level: float = 0.95

    def _cells(self) -> pd.DataFrame:
        beside = {f"{name}_{part}" for name in self for part in _BESIDE}
        shown = [name for name in self if name not in beside]
        lines = {"estimate": "", "std error": "_se", f"{self.level * 100:g}% from": "_low", "to": "_high"}
        # Only dated returns have annual figures; large ones may be in percent already.
        specs = _AS_RETURNS if "annual_volatility" in self and self["volatility"].max() < 0.25 else {}
        cells = {
            (regime, line): [
                _spell(row.get(f"{name}{suffix}" if suffix else name, ""), specs.get(name)) for name in shown
            ]
            for regime, row in self.iterrows()
            for line, suffix in lines.items()
        }
        for regime, row in self.iterrows():
            for number in np.flatnonzero([row.get(f"{name}_se") == 0 for name in shown]):
                for line, text in zip(list(lines)[1:], ("boundary", "", "")):
                    cells[regime, line][number] = text
        table = pd.DataFrame(list(cells.values()), pd.MultiIndex.from_tuples(list(cells)), shown)
        return table if len(shown) < self.shape[1] else table.xs("estimate", level=1)


def summary(fitted: Fitted, evidence: Evidence | None, level: float) -> Summary:
    found, names, columns = _estimates(fitted, evidence, level), _axes(fitted), {}

    def show(label: str, values: np.ndarray) -> None:
        columns[label] = values[0]
        if evidence and evidence.errors:
            columns.update({f"{label}_{part}": one for part, one in zip(_BESIDE, values[1:])})

    first, several = names["column"][0], len(names["column"]) > 1
    if "mean" in found:
        show("return", found["mean"][..., 0])
        show("volatility", found["volatility"][..., 0])
    for number, column in enumerate(names["column"] if "rate" in found else ()):
        show(f"rate of {column}" if several else "rate", found["rate"][..., number])
    for number, symbol in enumerate(names["symbol"][:_MOST_SYMBOLS]):
        show(f"P({symbol})", found["symbols"][..., number])
    show("duration", found["duration"][: None if len(fitted.names) > 1 else 1])
    columns["share"] = fitted.share
    if yearly := evidence and evidence.bars_per_year:
        show("annual_return", found["mean"][..., 0] * yearly)
        show("annual_volatility", found["volatility"][..., 0] * yearly**0.5)
    for number, term in enumerate(names["term"] if "coefficient" in found else ()):
        show(term, found["coefficient"][..., number, 0])
    for number, column in enumerate(names["column"][1:] if "mean" in found else (), 1):
        for name in ("mean", "volatility"):
            show(f"{name} of {column}", found[name][..., number])

    table = Summary(columns, fitted.columns.view())
    table.title, table.level = _title(fitted, evidence, found), level
    notes = []
    if "mean" in found and (several or not yearly):
        notes.append(f"Return and volatility are the mean and standard deviation of {first}.")
    if "coefficient" in found:
        notes.append("Return is at the average regressors, and volatility is that of the residual.")
    notes.append("Duration is the expected stay, in rows" + (", at average moves." if "logit" in found else "."))
    if yearly:
        notes[-1] += f" Annual figures count {yearly:g} rows a year."
    if len(names["symbol"]) > _MOST_SYMBOLS or "logit" in found or "weight" in found or several:
        notes.append("parameters() has the remaining parameters.")
    table.notes = (*notes, *_caveats(fitted, evidence, table.filter(regex="_se$").to_numpy()))
    return table


def parameters(fitted: Fitted, evidence: Evidence | None, level: float) -> Report:
    found, names, rows, labels = _estimates(fitted, evidence, level), _axes(fitted), [], []
    for name, (template, _) in _QUANTITIES.items():
        if name not in found or (len(fitted.names) == 1 and name in ("duration", "transition", "start")):
            continue
        axes = [field.partition("}")[0] for field in template.split("{")[1:]]
        if len(names["column"]) == 1:
            template = template.removesuffix(" of {column}").removesuffix(" for {column}")
        values = found[name][:, None] if name in _SHARED else found[name]
        for state, *cell in np.argwhere(~np.isnan(values[0])).tolist():
            label = template.format(**{axis: names[axis][at] for axis, at in zip(axes, cell)})
            labels.append((len(fitted.names) if name in _SHARED else state, label))
            rows.append([part[state, *cell] for part in values])
    order = sorted(range(len(rows)), key=lambda row: labels[row][0])
    regimes = (*fitted.names, "all")
    index = pd.MultiIndex.from_tuples(
        [(regimes[labels[row][0]], labels[row][1]) for row in order], names=["regime", "parameter"]
    )
    table = Report(np.array(rows)[order], index, ["estimate", "std_error", "low", "high"])
    table.title = f"{_title(fitted, evidence, {})} Intervals at {level * 100:g}%."
    table.notes = tuple(_caveats(fitted, evidence, table["std_error"].to_numpy()))
    table["boundary"] = table["std_error"] == 0
    table.loc[table["boundary"], ["std_error", "low", "high"]] = np.nan
    return table


def _estimates(fitted: Fitted, evidence: Evidence | None, level: float) -> dict[str, np.ndarray]:
    """Each quantity's estimate, standard error and the two ends of its interval, along a new first axis."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise ValueError(f"level is a confidence between 0 and 1, such as 0.95, not {level!r}.")
    errors, found = (evidence and evidence.errors) or {}, {}
    for name, value in quantities(fitted).items():
        error = errors.get(name, np.full(value.shape, np.nan))
        reach = np.multiply.outer([-1, 1], error) * ndtri((1 + level) / 2)
        with np.errstate(all="ignore"):
            found[name] = np.array([value, error, *_ends(value, reach, _QUANTITIES[name][1])])
    return found


def _ends(value: np.ndarray, reach: np.ndarray, kind: str) -> np.ndarray:
    """A normal interval on a scale on which the quantity has no bounds, carried back."""
    if kind == "positive":
        return value * np.exp(reach / value)
    if kind == "probability":
        return expit(logit(value) + reach / (value * (1 - value)))
    if kind == "correlation":
        return np.tanh(np.arctanh(value) + reach / (1 - value**2))
    if kind == "duration":
        return 1 + (value - 1) * np.exp(reach / (value - 1))
    if kind == "dof":
        return 1 / np.clip(1 / value - reach / value**2, 0, 0.5)
    return value + reach


def _axes(fitted: Fitted) -> dict[str, Any]:
    encoding = fitted.encoding

    def named(scaling: Any, stem: str) -> list[str]:
        given = scaling.names if scaling else ()
        return [f"{stem} {name}" if isinstance(name, int) else str(name) for name in given]

    columns = named(encoding.values, "column")
    sources = [f" of {column}" for column in columns] if len(columns) > 1 else [""]
    lags = [f"lag {lag + 1}{source}" for lag in range(encoding.ar_order) for source in sources]
    return {
        "column": columns,
        "other": columns,
        "term": ["intercept", *lags, *(f"slope on {name}" for name in named(encoding.exog, "exog"))],
        "driver": ["intercept", *(f"slope on {name}" for name in named(encoding.transition_exog, "input"))],
        "component": range(fitted.model.n_components),
        "symbol": encoding.alphabet or (),
        "regime": fitted.names,
    }


def _title(fitted: Fitted, evidence: Evidence | None, found: dict[str, np.ndarray]) -> str:
    n, family = len(fitted.names), type(fitted.family).__name__
    family = {"Student": "Student-t", "Mixture": "Gaussian-mixture", "Categorical": "categorical"}.get(family, family)
    tails = f" ({found['dof'][0]:.3g} degrees of freedom)" if "dof" in found else ""
    rows = f", fitted on {evidence.n_rows:,} rows" if evidence else ""
    return (
        f"{n} regimes, {family}{tails}{rows}." if n > 1 else f"One {family} state{tails}{rows}: no regimes were found."
    )


def _caveats(fitted: Fitted, evidence: Evidence | None, errors: np.ndarray) -> Iterator[str]:
    if (zeros := fitted.encoding.zero_share.max()) > 0:
        yield f"{zeros:.1%} of the values are exactly zero, in every regime alike."
    if evidence is None:
        yield "There are no standard errors, since the parameters were given and not fitted here."
    elif evidence.errors is None:
        yield "There are no standard errors: the model is too large to work them out in a few seconds."
    else:
        if (errors == 0).any():
            yield "On a boundary (a limit of its range) an estimate has no standard error; the others take it as known."
        if np.isnan(errors).any():
            yield "A missing standard error means that the data do not determine the estimate."


def _spell(value: Any, spec: str | None = None) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else ""
    if not isinstance(value, Real):
        return str(value)
    number = float(value)
    if spec and np.isfinite(number):
        return format(number, spec)
    return "-" if np.isnan(number) else f"{number:,.0f}" if 1e3 <= abs(number) < 1e9 else f"{number:.4g}"
