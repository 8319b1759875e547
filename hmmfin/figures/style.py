"""What every figure shares: the palette, the layout, safe text, and thinning of long series."""

import html
import math
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.colors import hex_to_rgb, sample_colorscale, unlabel_rgb

from hmmfin.calls import NO_REGIMES

INK, MUTED, GRID = "#1f2933", "#7b8794", "#e8ebee"
# Blue, yellow and dark red differ in lightness too, so they survive colour blindness and a grey printer.
REGIME_SCALE = ("#3274b5", "#86bde0", "#c8c8bc", "#f0b429", "#b2182b")
PERCENT_TICKS = ".4~%"  # as many digits as the ticks need, however small the returns
# For lines that are not regimes.
LINES = ("#00876c", INK, "#9467bd", MUTED, "#cc79a7", "#8c6d31")
# A figure holds every row up to a year of minutes. Past that a browser would stall, and `thin` picks a few.
MOST_ROWS, _THINNED_ROWS = 100_000, 5_000

# These keep a regime's name in one colour whatever the count.
_SHADES = {1: [2], 2: [0, 4], 3: [0, 3, 4], 4: [0, 2, 3, 4], 5: [0, 1, 2, 3, 4]}
_NAMED_SHADES = {
    **dict.fromkeys(("calm", "bull", "hedging", "expansion"), 0),
    "mild": 1,
    **dict.fromkeys(("normal", "unrelated", NO_REGIMES), 2),
    "unsettled": 3,
    **dict.fromkeys(("turbulent", "bear", "together", "recession"), 4),
}
_AXIS = {
    "gridcolor": GRID,
    "zerolinecolor": "#c5ccd3",
    "automargin": True,
    "ticklabelstandoff": 3,
    "title": {"standoff": 8},
}
_TEMPLATE = {
    "layout": {
        "font": {"family": "system-ui, -apple-system, Segoe UI, Roboto, sans-serif", "size": 12, "color": INK},
        "colorway": LINES,
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "xaxis": _AXIS,
        "yaxis": _AXIS,
        "hoverlabel": {"namelength": -1},
    }
}


def regime_colours(regimes: int | Iterable[Hashable]) -> list[str]:
    """A colour for each regime, from calm to turbulent.

    Parameters
    ----------
    regimes : int, or the regimes' names
        The package's own names, such as "calm" and "bear", always get the same colours.

    Returns
    -------
    list of str

    Examples
    --------
    >>> regime_colours(2), regime_colours(["bear"])
    (['#3274b5', '#b2182b'], ['#b2182b'])
    """
    names = [""] * regimes if isinstance(regimes, int | np.integer) else [str(name) for name in regimes]
    if all(name in _NAMED_SHADES for name in names):
        return [REGIME_SCALE[_NAMED_SHADES[name]] for name in names]
    if len(names) in _SHADES:
        return [REGIME_SCALE[shade] for shade in _SHADES[len(names)]]
    mixed = sample_colorscale(list(REGIME_SCALE), len(names))
    return ["#" + bytes(map(int, unlabel_rgb(colour))).hex() for colour in mixed]


def faded(colour: str, opacity: float) -> str:
    """A hexadecimal colour, made translucent."""
    return "rgba({}, {}, {}, {})".format(*hex_to_rgb(colour), opacity)


def as_text(name: object) -> str:
    """A user's name for something, which plotly would otherwise read as markup, a formula or a template."""
    return html.escape(str(name), quote=False).replace("$", "&#36;").replace("%{", "%&#123;")


def finish(figure: go.Figure, title: str | None = None, height: int = 380) -> go.Figure:
    """Give a figure the common look: a legend in a row above it, and margins that suit a phone."""
    figure.layout.template = _TEMPLATE  # Passed to update_layout, it would be merged into the old one, slowly.
    return figure.update_layout(
        title={"text": title and as_text(title), "x": 0.01, "y": 1, "yanchor": "top", "pad": {"t": 10}},
        height=height + (36 if title else 0),
        margin={"l": 8, "r": 12, "t": 70 if title else 34, "b": 8},
        legend={"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "traceorder": "normal", "title": None},
    )


def panels(heights: Sequence[float], captions: Sequence[str | None] = (), gap: float = 0.07) -> go.Figure:
    """Panels above one another on one x axis. Their y axes are `y`, `y2` and so on, from the top."""
    shares = np.array(heights) / sum(heights) * (1 - gap * (len(heights) - 1))
    tops = 1 - np.append(0, np.cumsum(shares + gap)[:-1])
    layout: dict[str, Any] = {
        f"yaxis{row}": {"domain": [max(top - share, 0), top]} for row, (top, share) in enumerate(zip(tops, shares), 1)
    }
    place = {"x": 0, "xref": "paper", "yref": "paper", "xanchor": "left", "yanchor": "bottom", "showarrow": False}
    notes = [{"text": as_text(caption), "y": top, **place} for caption, top in zip(captions, tops) if caption]
    shared = {"anchor": f"y{len(heights)}", "showspikes": True, "spikemode": "across", "spikethickness": 1}
    return go.Figure(layout=layout | {"xaxis": shared, "annotations": notes, "hovermode": "x unified"})


def log_axis(values: pd.Series | pd.DataFrame) -> dict[str, Any]:
    """A logarithmic axis with whole labels along all its length."""
    axis = {"type": "log", "tickformat": ",.6~r", "minorloglabels": "complete"}
    low, high = max(np.nanmin(values), 1e-300), np.nanmax(values)
    if not 2.5 < high / low < 1000:
        return axis
    # Over such a span plotly's own ticks leave one end bare.
    rungs = (1, 1.5, 2, 3, 4, 5, 7) if high / low < 20 else (1, 2, 5)
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    return axis | {"tickvals": [rung * 10.0**decade for decade in decades for rung in rungs]}


def along(index: pd.Index) -> np.ndarray:
    """An index as x values. Dates become short text on their own clock, which no browser shifts to its zone."""
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if isinstance(index, pd.DatetimeIndex):
        times = index.tz_localize(None).to_numpy()
        exact = (unit for unit in ("D", "m", "s") if (times.astype(f"datetime64[{unit}]") == times).all())
        return times.astype(f"datetime64[{next(exact, 'ms')}]").astype(str)
    return index.to_numpy() if pd.api.types.is_numeric_dtype(index) else np.array([as_text(one) for one in index])


def hover_format(index: pd.Index) -> str | None:
    """The whole date under the pointer, where plotly would give only the month of a long history."""
    if not isinstance(index, pd.DatetimeIndex):
        return None
    return "%Y-%m-%d" if index.is_normalized else "%Y-%m-%d %H:%M" + ":%S" * bool(index.second.any())


def thin(table: pd.DataFrame, most: int = MOST_ROWS, kept: int = _THINNED_ROWS) -> pd.DataFrame:
    """The whole table if it has at most `most` rows. Else about `kept` of them, unchanged, that draw the same line.

    They are the ends, and the first column's extremes in each stretch. Every column keeps the same rows, so that
    what is shown under a date is that date's.

    Examples
    --------
    >>> thin(pd.DataFrame({"price": [0, 1, 9, 1, 1, 1, -5, 1, 1, 2]}), most=5, kept=2)["price"].tolist()
    [0, 9, -5, 2]
    """
    if len(table) <= most:
        return table
    width = math.ceil(2 * len(table) / kept)
    leading = table.iloc[:, 0].to_numpy(dtype=float)
    stretches = np.pad(leading, (0, -len(table) % width), "edge").reshape(-1, width)
    missing = np.isnan(stretches)
    lowest, highest = np.where(missing, np.inf, stretches).argmin(1), np.where(missing, -np.inf, stretches).argmax(1)
    heads = np.arange(len(stretches)) * width
    return table.iloc[np.unique([0, *(heads + lowest), *(heads + highest), len(table) - 1])]


def line(series: pd.Series, colour: str, /, **style: Any) -> go.Scatter:
    """A series as a line under its own name. `style` overrides the trace's properties."""
    name = as_text("" if series.name is None else series.name).replace("_", " ")
    trace: dict[str, Any] = {"name": name, "mode": "lines", "line_color": colour, "line_width": 1.3} | style
    values = series.to_numpy(dtype=np.float32)
    return go.Scatter(x=along(series.index), y=values, xhoverformat=hover_format(series.index), **trace)
