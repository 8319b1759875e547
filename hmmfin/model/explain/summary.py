"""A fitted model's tables: one row for each regime, and one for each parameter."""

from collections.abc import Iterator
from itertools import combinations
from numbers import Real
from string import Formatter
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

from hmmfin.calls import NO_REGIMES
from hmmfin.engine.families.base import Quantity
from hmmfin.model.explain.printing import BESIDE, Summary, TitledTable
from hmmfin.model.explain.uncertainty import TrainingFacts, quantities
from hmmfin.model.fitted import Fitted
from hmmfin.model.fitting import LEVEL_ADVICE
from hmmfin.model.inputs.encoding import RETURNS
from hmmfin.model.record import SearchRecord

_MOST_SHOWN = 10  # symbols, columns of counts or correlations in a summary
_MOMENTS = {
    "mean": Quantity("mean of {column}", "any"),
    "volatility": Quantity("volatility of {column}", "positive"),
    "correlation": Quantity("correlation of {column} and {other}", "correlation"),
    "coefficient": Quantity("{term} for {column}", "any"),
}
_CHAIN = {
    "duration": Quantity("duration", "duration"),
    "transition": Quantity("move to {regime}", "probability"),
    "logit": Quantity("log odds of {regime}: {driver}", "any"),
    "start": Quantity("start", "probability"),
}
_ZEROS = {"zero_share": Quantity("share of zeros in {column}", "probability", shared=True)}

Estimates = dict[str, np.ndarray]  # the estimate, its standard error and its interval's ends, along the first axis
Column = tuple[str, np.ndarray, str | None]  # a label, such estimates by regime, and a format


def summary(fitted: Fitted, facts: TrainingFacts | None, record: SearchRecord | None, level: float) -> Summary:
    found, yearly = _estimates(fitted, facts, level), facts.bars_per_year if facts else None
    shown = list(_columns(fitted, found, yearly))
    suffixes = ["", *(f"_{part}" for part in BESIDE if facts and facts.errors)]
    columns = {label + suffix: one for label, values, _ in shown for suffix, one in zip(suffixes, values)}
    table = Summary(columns, fitted.columns.view())
    table.title, table.level = _title(fitted, facts, found), level
    table.formats = tuple((label, spec) for label, _, spec in shown if spec)
    caveats = _caveats(fitted, facts, table.filter(regex="_se$").to_numpy())
    table.notes = (*_notes(fitted, found, yearly), *_on_the_count(fitted, record), *caveats)
    return table


def _columns(fitted: Fitted, found: Estimates, yearly: float | None) -> Iterator[Column]:
    """The first column's figures, the chain's, and then those of the regression and of the other columns."""
    holds, axes = fitted.encoding.holds, _axes(fitted)
    # Decimal returns print in percent, which they do in every column or in none.
    percent = set(holds) == {"returns"} and bool(yearly)
    by_row, by_year = ("z.3%", "z.1%") if percent else (None, None)
    if "mean" in found:
        yield "return" if holds[0] in RETURNS else "mean", found["average"][..., 0], by_row
        yield "volatility", found["volatility"][..., 0], by_row
    for name, quantity in fitted.family.reported.items():
        for number in range(min(found[name].shape[-1], _MOST_SHOWN)) if quantity.summary else ():
            yield _label(str(quantity.summary), axes, [number]), found[name][..., number], None
    yield "duration", found["duration"][: None if len(fitted.names) > 1 else 1], ",.1f" if percent else None
    yield "share", fitted.share[None], by_year
    if yearly and holds[0] in RETURNS:
        yield "annual_return", _compounded(found["average"][..., 0], yearly, RETURNS[holds[0]]), by_year
        yield "annual_volatility", found["volatility"][..., 0] * yearly**0.5, by_year
    for number, term in enumerate(axes["term"] if "coefficient" in found else ()):
        if number or not fitted.family.memory:
            yield term, found["coefficient"][..., number, 0], None
    for number, column in enumerate(axes["column"][1:] if "mean" in found else (), 1):
        yield f"mean of {column}", found["average"][..., number], by_row
        yield f"volatility of {column}", found["volatility"][..., number], by_row
    pairs = list(combinations(range(len(holds)), 2)) if "correlation" in found else []
    for pair in pairs[:_MOST_SHOWN]:
        yield _label(_MOMENTS["correlation"].label, axes, list(pair)), found["correlation"][..., *pair], "z.2f"


def _compounded(mean: np.ndarray, yearly: float, unit: float) -> np.ndarray:
    """From the estimates of a mean log return, those of the simple return over a year."""
    with np.errstate(over="ignore"):
        annual = unit * np.expm1(mean * yearly / unit)
    annual[1] = (1 + annual[0] / unit) * yearly * mean[1]
    return annual


def _notes(fitted: Fitted, found: Estimates, yearly: float | None) -> Iterator[str]:
    encoding, axes = fitted.encoding, _axes(fitted)
    first, several = axes["column"][0], len(axes["column"]) > 1
    if encoding.of_returns[0]:
        yield f"Return is the mean of {first} over the regime's rows, and volatility its standard deviation."
    elif "mean" in found:
        yield f"Mean and volatility are those of the level of {first}."
    if "coefficient" in found:
        yield "In a regression, volatility is that of the residual."
    if (restrictions := fitted.family.restrictions) and any(restrictions.shared):
        yield f"The regimes share {', '.join(term for term, same in zip(axes['term'], restrictions.shared) if same)}."
    if fitted.family.memory:
        yield "The lags are of the distance from the mean of the regime at that time."
    yield "Duration is the expected stay, in rows" + (", at average moves." if "logit" in found else ".")
    if yearly:
        yield f"Annual figures count {yearly:g} rows a year, and the annual return is compounded."
    unshown = any(not (one.summary or one.shared) for one in fitted.family.reported.values())
    if len(axes["symbol"]) > _MOST_SHOWN or "logit" in found or unshown or several:
        yield "parameters() has the remaining parameters."


def _on_the_count(fitted: Fitted, record: SearchRecord | None) -> Iterator[str]:
    tried = record.selection.index if record else []
    if len(tried) > 1 and len(fitted.names) == tried[-1]:
        yield f"No more than {tried[-1]} states were tried, so there may be more regimes."
    if fitted.encoding.holds[0] == "levels" and not fitted.encoding.exog and fitted.names[0] in (NO_REGIMES, "calm"):
        yield LEVEL_ADVICE


def parameters(fitted: Fitted, facts: TrainingFacts | None, level: float) -> TitledTable:
    found, axes, regimes, rows = _estimates(fitted, facts, level), _axes(fitted), (*fitted.names, "all"), []
    for name, quantity in _reported(fitted).items():
        if name not in found or (len(fitted.names) == 1 and name in _CHAIN):
            continue
        values = found[name][:, None] if quantity.shared else found[name]
        for state, *cell in np.argwhere(~np.isnan(values[0])).tolist():
            owner = len(fitted.names) if quantity.shared else state
            rows.append((owner, _label(quantity.label, axes, cell), [part[state, *cell] for part in values]))
    owners, labels, estimates = zip(*sorted(rows, key=lambda row: row[0]))
    index = pd.MultiIndex.from_arrays([[regimes[owner] for owner in owners], labels], names=["regime", "parameter"])
    table = TitledTable(np.array(estimates), index, ["estimate", "std_error", "low", "high"])
    table.title = f"{_title(fitted, facts, {})} Intervals at {level * 100:g}%."
    table.notes = tuple(_caveats(fitted, facts, table["std_error"].to_numpy()))
    table["boundary"] = table["std_error"] == 0
    table.loc[table["boundary"], ["std_error", "low", "high"]] = np.nan
    return table


def _reported(fitted: Fitted) -> dict[str, Quantity]:
    return _MOMENTS | fitted.family.reported | _CHAIN | _ZEROS


def _label(template: str, axes: dict[str, Any], cell: list[int]) -> str:
    fields = [field for _, field, _, _ in Formatter().parse(template) if field]
    if len(axes["column"]) == 1:
        template = template.removesuffix(" of {column}").removesuffix(" for {column}")
    return template.format(**{field: axes[field][at] for field, at in zip(fields, cell)})


def _estimates(fitted: Fitted, facts: TrainingFacts | None, level: float) -> Estimates:
    if not isinstance(level, Real) or not 0 < level < 1:
        raise ValueError(f"level is a confidence between 0 and 1, such as 0.95, not {level!r}.")
    errors, found = (facts and facts.errors) or {}, {}
    reported = _reported(fitted) | {"average": _MOMENTS["mean"]}
    for name, value in quantities(fitted).items():
        error = errors.get(name, np.full(value.shape, np.nan))
        reach = np.multiply.outer([-1, 1], error) * ndtri((1 + level) / 2)
        with np.errstate(all="ignore"):
            found[name] = np.array([value, error, *_ends(value, reach, reported[name].interval)])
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


def _title(fitted: Fitted, facts: TrainingFacts | None, found: Estimates) -> str:
    n, family = len(fitted.names), fitted.family.title
    tails = ""
    if "dof" in found:
        dof, error, *_ = found["dof"]
        tails = f" ({dof:.3g} degrees of freedom{', at their limit' if error == 0 else ''})"
    rows = f", fitted on {facts.n_rows:,} rows" if facts else ""
    if n == 1:
        return f"One {family} state{tails}{rows}: no regimes were found."
    return f"{n} regimes, {family}{tails}{rows}."


def _caveats(fitted: Fitted, facts: TrainingFacts | None, errors: np.ndarray) -> Iterator[str]:
    if (zeros := fitted.encoding.zero_share.max()) > 0:
        yield f"{zeros:.1%} of the values are exactly zero, in every regime alike."
    if facts is None:
        yield "There are no standard errors, since the parameters were given and not fitted here."
    elif facts.errors is None:
        yield "There are no standard errors: the model is too large to work them out in a few seconds."
    else:
        if (errors == 0).any():
            yield "On a boundary (a limit of its range) an estimate has no standard error; the others take it as known."
        if np.isnan(errors).any():
            yield "A missing standard error means that the data do not determine the estimate."
