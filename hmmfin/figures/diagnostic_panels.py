"""The panels that check a model against its data."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots
from scipy.special import betaincinv, ndtri

from hmmfin.figures import style

_GREEN = style.LINES[0]
_BAND = style.faded(style.MUTED, 0.22)
_TAIL_POINTS, _MIDDLE_POINTS = 150, 300
_MOST_LABELLED = 8  # states whose probabilities fit in the cells


class Panel(NamedTuple):
    title: str
    traces: list[Any]
    x: dict[str, Any]
    y: dict[str, Any]


def quantiles(scores: np.ndarray) -> Panel:
    """Ordered residuals against normal quantiles, in the band that holds each 95 times in 100."""
    n = len(scores)
    tail, middle = np.arange(min(_TAIL_POINTS, n)), np.linspace(0, n - 1, _MIDDLE_POINTS).astype(int)
    ranks = np.unique(np.concatenate([tail, middle, n - 1 - tail]))
    low, normal, high = (ndtri(betaincinv(ranks + 1, n - ranks, chance)) for chance in (0.025, 0.5, 0.975))
    points = go.Scatter(x=normal, y=np.sort(scores)[ranks], mode="markers", marker={"size": 4, "color": _GREEN})
    diagonal = go.Scatter(x=normal[[0, -1]], y=normal[[0, -1]], mode="lines", line={"color": style.INK, "width": 1})
    traces = [_band(normal, low, high), diagonal.update(hoverinfo="skip"), points.update(name="residual")]
    return Panel("Residuals against the normal", traces, {"title": "normal quantile"}, {"title": "pseudo-residual"})


def autocorrelation(correlations: pd.Series, n: int) -> Panel:
    """Correlations by lag, over the 95% band of `n` independent values."""
    ends, reach = np.array([0.5, len(correlations) + 0.5]), np.full(2, 1.96 / n**0.5)
    bars = go.Bar(x=correlations.index, y=correlations, marker_color=_GREEN, name=correlations.name)
    return Panel(f"Autocorrelation of {correlations.name}", [_band(ends, -reach, reach), bars], {"title": "lag"}, {})


def density(histogram: pd.Series, parts: pd.DataFrame) -> Panel:
    """The model's density, and each regime's part of it (columns), over the data's histogram."""
    x, mode = style.along(parts.index), "lines+markers" if len(parts) < 20 else "lines"
    traces = [go.Bar(x=style.along(histogram.index), y=histogram, marker_color=_BAND, name="data", showlegend=True)]
    for name, colour in zip(parts, style.regime_colours(parts.shape[1])) if parts.shape[1] > 1 else ():
        traces.append(go.Scatter(x=x, y=parts[name], mode=mode, line_width=1.5, **_of_regime(name, colour, True)))
    traces.append(go.Scatter(x=x, y=parts.sum(axis=1), mode=mode, line_color=style.INK, name="model", showlegend=True))
    kind = "linear" if pd.api.types.is_numeric_dtype(parts.index) else "category"
    return Panel("Fitted density and histogram", traces, {"title": "value", "type": kind}, {"title": "density"})


def transitions(matrix: pd.DataFrame) -> Panel:
    """Each move's probability. The shade follows its square root, so that rare moves show."""
    names = [style.as_text(name) for name in matrix]
    cells = go.Heatmap(
        x=names,
        y=names,
        z=np.sqrt(matrix.to_numpy()),
        text=matrix.map("{:.2%}".format).to_numpy(),
        texttemplate="%{text}" if len(matrix) <= _MOST_LABELLED else None,
        hovertemplate="%{y} to %{x}: %{text}<extra></extra>",
        colorscale=["#ffffff", _GREEN],
        showscale=False,
        zmin=0,
        zmax=1,
    )
    axis = {"type": "category", "showgrid": False}
    return Panel(
        "Transition probabilities", [cells], axis | {"title": "to"}, axis | {"title": "from", "autorange": "reversed"}
    )


def durations(stays: dict[str, np.ndarray], staying: np.ndarray) -> Panel:
    """The share of each regime's stays that last a given time, beside the geometric law of a Markov chain."""
    traces = []
    for (name, lengths), stay, colour in zip(stays.items(), staying, style.regime_colours(len(stays))):
        if len(lengths):
            seen, counts = np.unique(lengths, return_counts=True)
            lasting, grid = counts[::-1].cumsum()[::-1] / len(lengths), np.linspace(1, seen[-1], 100)
            traces.append(go.Scatter(x=seen, y=lasting, mode="markers", **_of_regime(name, colour, True)))
            traces.append(go.Scatter(x=grid, y=stay ** (grid - 1), mode="lines", **_of_regime(name, colour, False)))
    share = {"title": "share lasting as long", "tickformat": ".0%", "range": [0, 1.05]}
    return Panel("Durations: data (dots) and model", traces, {"title": "rows"}, share)


def arrange(panels: list[Panel]) -> go.Figure:
    """One panel alone, or several in two columns."""
    columns, rows, listed = min(len(panels), 2), (len(panels) + 1) // 2, set()
    titles = [panel.title for panel in panels]
    figure = make_subplots(rows, columns, subplot_titles=titles, horizontal_spacing=0.13, vertical_spacing=0.11)
    for number, panel in enumerate(panels):
        place = {"row": number // columns + 1, "col": number % columns + 1}
        for trace in panel.traces:
            figure.add_trace(trace.update(showlegend=bool(trace.showlegend) and trace.name not in listed), **place)
            listed.add(trace.name)
        figure.update_xaxes(panel.x, **place).update_yaxes(panel.y, **place)
    height = 60 + 300 * rows
    style.finish(figure.update_annotations(font_size=13), height=height)
    return figure.update_layout(bargap=0.1, margin_t=60, legend_y=1 + 30 / (height - 110))


def _band(x: np.ndarray, low: np.ndarray, high: np.ndarray) -> go.Scatter:
    outline = {"x": np.append(x, x[::-1]), "y": np.append(low, high[::-1])}
    return go.Scatter(**outline, mode="lines", line_width=0, fill="toself", fillcolor=_BAND, hoverinfo="skip")


def _of_regime(name: str, colour: str, listed: bool) -> dict[str, Any]:
    text = style.as_text(name)
    return {"name": text, "legendgroup": text, "line_color": colour, "marker_color": colour, "showlegend": listed}
