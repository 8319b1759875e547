"""Things side by side: estimates, forecasts of a price, and a probability between its bounds."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from hmmfin.figures import style

_SYMBOLS = ("circle", "diamond", "square", "triangle-up", "x")


def dot_chart(
    estimates: pd.Series | pd.DataFrame,
    low: pd.Series | pd.DataFrame | None = None,
    high: pd.Series | pd.DataFrame | None = None,
    *,
    axis: str | None = None,
    spec: str = ",.3~f",
    baseline: float | None = None,
    colours: Sequence[str] = style.LINES,
    title: str | None = None,
) -> go.Figure:
    """A line for each row of `estimates`, with a dot for each column.

    Parameters
    ----------
    estimates : Series or DataFrame
        The values to mark.
    low, high : optional
        The ends of each estimate's interval, under the same labels.
    axis, spec : str
        The caption of the values, and their d3 format, such as ".0%".
    baseline : float, optional
        A value to mark with a dotted line.
    colours : list of str
        One for each column; `regime_colours(n)` if the columns are regimes.
    title : str, optional
        Shown above the figure.

    Returns
    -------
    plotly Figure

    Examples
    --------
    >>> betas = pd.Series({"IBM": 0.75, "AAPL": 1.25})
    >>> dot_chart(betas, betas - 0.25, betas + 0.5, baseline=1).data[0].error_x.array.tolist()
    [0.5, 0.5]
    """
    if (low is None) != (high is None):
        raise ValueError("An interval needs both low and high.")
    table, figure = pd.DataFrame(estimates), go.Figure()
    rows, count = np.arange(len(table)), table.shape[1]
    names = [style.as_text(name) for name in table.index]
    for rank, (column, colour, symbol) in enumerate(zip(table, cycle(colours), cycle(_SYMBOLS))):
        values, whiskers = table[column], None
        if low is not None and high is not None:
            ends = (end if end.ndim == 1 else end[column] for end in (low, high))
            below, above = (end.reindex(values.index) - values for end in ends)
            whiskers = {"array": above.to_numpy(), "arrayminus": -below.to_numpy(), "thickness": 1.5, "width": 0}
        figure.add_scatter(
            x=values.to_numpy(),
            y=rows + 0.7 * (rank - (count - 1) / 2) / count,
            text=names,
            name=style.as_text(column) if count > 1 else "",
            mode="markers",
            marker={"color": colour, "symbol": symbol, "size": 9},
            error_x=whiskers,
            hovertemplate="%{text}: %{x}",
        )
    if baseline is not None:
        figure.add_vline(baseline, line={"color": style.MUTED, "dash": "dot", "width": 1.5}, layer="below")
    figure.update_xaxes(title=axis and style.as_text(axis), tickformat=spec, zeroline=False)
    between = {"tickvals": rows[1:] - 0.5, "showgrid": True, "gridcolor": style.GRID}
    figure.update_yaxes(tickvals=rows, ticktext=names, range=[len(rows) - 0.5, -0.5], minor=between)
    figure.update_yaxes(showgrid=False, zeroline=False)
    return style.finish(figure, title, 100 + len(rows) * (22 + 11 * count))


def closes_chart(closes: pd.Series, forecasts: pd.DataFrame, *, title: str | None = None) -> go.Figure:
    """Forecasts of the close over the closes, above their mean error so far.

    Parameters
    ----------
    closes : Series
        What happened.
    forecasts : DataFrame
        A column for each forecaster, on the dates forecast.
    title : str, optional
        Shown above the figure.

    Returns
    -------
    plotly Figure

    Examples
    --------
    >>> closes_chart(pd.Series([100, 200]), pd.DataFrame({"guess": [150, 200]})).data[-1].y.tolist()
    [0.5, 0.25]
    """
    actual = closes.loc[forecasts.index].rename("Close")
    errors = (forecasts.div(actual, axis=0) - 1).abs().expanding().mean()
    actual = style.thin(actual.to_frame())["Close"]
    forecasts, errors = forecasts.loc[actual.index], errors.loc[actual.index]
    figure = style.panels([2, 1], [None, "Mean absolute error so far"], gap=0.09)
    figure.add_trace(style.line(actual, "#b4bcc5", line_width=3, yhoverformat=",.6~r"))
    for name, colour in zip(forecasts, cycle(style.LINES)):
        look = {"legendgroup": style.as_text(name), "line_width": 1}
        figure.add_trace(style.line(forecasts[name], colour, yhoverformat=",.6~r", **look))
        figure.add_trace(style.line(errors[name], colour, yaxis="y2", showlegend=False, yhoverformat=".2%", **look))
    figure.layout.yaxis.update(title="Price")
    figure.layout.yaxis2.update(tickformat=style.PERCENT_TICKS, rangemode="tozero")
    return style.finish(figure, title, 460)


def bounds_chart(
    probability: pd.Series, lower: pd.Series, upper: pd.Series, threshold: float = 0.5, *, title: str | None = None
) -> go.Figure:
    """A fitted probability inside the bounds of `robust_regimes`.

    Parameters
    ----------
    probability, lower, upper : Series
        As fitted, and its least and greatest values.
    threshold : float
        What a call must clear, drawn as a dotted line.
    title : str, optional
        Shown above the figure.

    Returns
    -------
    plotly Figure

    Examples
    --------
    >>> fitted = pd.Series([0.25, 0.75])
    >>> [trace.name for trace in bounds_chart(fitted, fitted - 0.125, fitted + 0.125).data]
    ['Greatest', 'Least', 'As fitted']
    """
    band = {"line_width": 0.6, "showlegend": False}
    edge, shade = (style.faded(style.REGIME_SCALE[-1], opacity) for opacity in (0.4, 0.25))
    shown = style.thin(pd.DataFrame({"As fitted": probability, "Least": lower, "Greatest": upper}))
    figure = go.Figure(
        [
            style.line(shown["Greatest"], edge, **band),
            style.line(shown["Least"], edge, fill="tonexty", fillcolor=shade, **band),
            style.line(shown["As fitted"], style.INK, showlegend=True),
        ]
    )
    figure.add_hline(threshold, line={"color": style.MUTED, "dash": "dot", "width": 1.5})
    figure.update_yaxes(title="Probability", range=[-0.01, 1.01], tickformat=".0%")
    return style.finish(figure, title, 320).update_layout(hovermode="x unified")
