"""Regimes over time: of one series, and of many."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from hmmfin.figures import style

_MOST_CELLS, _MOST_NAMED = 2_000_000, 60


def regime_chart(
    values: pd.Series,
    probabilities: pd.DataFrame | Mapping[str, pd.DataFrame],
    labels: pd.Series | None = None,
    *,
    log: bool = True,
    title: str | None = None,
) -> go.Figure:
    """A price, or any series, shaded by regime, above the regimes' probabilities.

    Parameters
    ----------
    values : Series
        What to draw as a line. Its name labels the axis.
    probabilities : DataFrame, or dict of them by caption
        A column for each regime, from calm to turbulent. A dict gives a panel each: real time and hindsight, say.
    labels : Series, optional
        The regime to shade at each date. By default the likeliest in the first panel.
    log : bool
        Whether the axis of `values` is logarithmic.
    title : str, optional
        Shown above the figure.

    Returns
    -------
    plotly Figure

    Examples
    --------
    >>> import hmmfin as hf
    >>> prices = hf.sample_prices("sp500")[-750:]
    >>> returns = hf.log_returns(prices)
    >>> model = hf.RegimeHMM(2).fit(returns)
    >>> views = {"Filtered": model.predict_proba(returns), "Hindsight": model.smooth(returns)}
    >>> [note.text for note in regime_chart(prices["Close"], views).layout.annotations]
    ['Filtered', 'Hindsight']
    """
    views = {"Probability": probabilities} if isinstance(probabilities, pd.DataFrame) else dict(probabilities)
    first = next(iter(views.values()))
    if labels is None:
        labels = first.idxmax(axis=1)
    if len(values) > style.MOST_ROWS:
        values = style.thin(values.to_frame()).iloc[:, 0].rename(values.name)
        labels = labels[labels.index.isin(values.index)]
        views = {caption: view[view.index.isin(values.index)] for caption, view in views.items()}
    height = 330 + 115 * len(views)
    figure = style.panels([3, *[1] * len(views)], [None, *views], gap=32 / height)
    figure.add_traces(_bands(labels, first.columns, axis=f"y{len(views) + 2}"))
    named = labels[~labels.index.duplicated()].map(style.as_text).reindex(values.index).fillna("")
    hover = {"text": named.to_numpy(), "hovertemplate": "%{y:,.6~r} <b>%{text}</b>"}
    figure.add_trace(style.line(values, style.INK, showlegend=False, zorder=1, **hover))
    for row, view in enumerate(views.values(), 2):
        figure.add_traces(_strips(view, axis=f"y{row}"))
        figure.layout[f"yaxis{row}"].update(range=[0, 1], tickvals=[0, 1], tickformat=".0%", fixedrange=True)
    name = style.as_text("Value" if values.name is None else values.name)
    figure.layout.yaxis.update(style.log_axis(values) if log else {}, title=f"{name} (log scale)" if log else name)
    hidden = {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True}
    figure.update_layout({f"yaxis{len(views) + 2}": hidden}, legend_tracegroupgap=0)
    # Two panels of probabilities in one tooltip could not be told apart.
    figure.layout.hoversubplots = "axis" if len(views) == 1 else "overlaying"
    return style.finish(figure, title, height)


def _bands(labels: pd.Series, regimes: pd.Index, axis: str) -> list[go.Scatter]:
    """One filled step line for each regime, since a shape for each episode would make the page crawl."""
    dates, bands = style.along(labels.index), []
    for name, colour in zip(regimes, style.regime_colours(regimes)):
        inside, text = (labels == name).to_numpy(), style.as_text(name)
        corners = np.unique([0, *np.flatnonzero(np.diff(inside)) + 1, len(inside) - 1])
        look = {"mode": "none", "line_shape": "hv", "fill": "tozeroy", "fillcolor": style.faded(colour, 0.3)}
        steps = {"x": dates[corners], "y": inside[corners].astype(np.int8), "yaxis": axis}
        bands.append(go.Scatter(name=text, legendgroup=text, hoverinfo="skip", **steps, **look))
    return bands


def _strips(probabilities: pd.DataFrame, axis: str) -> list[go.Scatter]:
    """The probabilities stacked, with the most turbulent on the axis, where its height is easiest to read."""
    stacked = {"yaxis": axis, "stackgroup": axis, "mode": "none", "showlegend": False, "yhoverformat": ".0%"}
    strips = []
    for name, colour in zip(probabilities, style.regime_colours(probabilities.columns)):
        look = {"legendgroup": style.as_text(name), "fillcolor": style.faded(colour, 0.85)}
        strips.append(style.line(probabilities[name], colour, **stacked, **look))
    return strips[::-1]


def regime_heatmap(
    turbulence: pd.DataFrame, share: pd.Series | None = None, *, regime: str = "turbulent", title: str | None = None
) -> go.Figure:
    """Many tickers' probability of one regime, below the share of them that are in it.

    Parameters
    ----------
    turbulence : DataFrame
        A column for each ticker, as in the result of `backtest_many`; NaN where a ticker has no bar.
    share : Series, optional
        The share of tickers in the regime at each date. By default, of those whose probability is over a half.
    regime : str
        Its name, for the captions.
    title : str, optional
        Shown above the figure.

    Returns
    -------
    plotly Figure

    Examples
    --------
    >>> turbulence = pd.DataFrame({"A": [0.1, 0.9], "B": [0.2, 0.3]}, pd.date_range("2024-01-02", periods=2))
    >>> regime_heatmap(turbulence).data[0].y.tolist()
    [0.0, 0.5]
    """
    count = turbulence.shape[1]
    # Over another market's holiday a ticker keeps its last value; before its first bar and after its last it has none.
    turbulence = turbulence.ffill(limit_area="inside")
    if share is None:
        share = (turbulence > 0.5).sum(axis=1) / turbulence.count(axis=1)
    most = min(_MOST_CELLS // count, style.MOST_ROWS)
    shown = style.thin(pd.concat([share, turbulence], axis=1), most, kept=most)
    rows = int(np.clip(16 * count, 90, 16 * _MOST_NAMED if count <= _MOST_NAMED else 620))
    captions = [f"Share of tickers called {regime}", f"Probability of the {regime} regime"]
    figure = style.panels([130, rows], captions, gap=40 / (rows + 170))
    red = style.REGIME_SCALE[-1]
    area = {"fill": "tozeroy", "fillcolor": style.faded(red, 0.25), "showlegend": False}
    figure.add_trace(style.line(shown.iloc[:, 0], red, hovertemplate="%{x}: %{y:.0%}<extra></extra>", **area))
    figure.add_heatmap(
        x=style.along(shown.index),
        y=[style.as_text(ticker) for ticker in turbulence.columns],
        z=shown.iloc[:, 1:].to_numpy(dtype=np.float32).T,
        yaxis="y2",
        zmin=0,
        zmax=1,
        colorscale=[style.REGIME_SCALE[0], "#f2f2ee", red],
        colorbar={"tickformat": ".0%", "thickness": 10, "len": min(rows, 200), "lenmode": "pixels"}
        | {"y": figure.layout.yaxis2.domain[1], "yanchor": "top", "ypad": 0, "xpad": 2, "outlinewidth": 0},
        hoverongaps=False,
        xhoverformat=style.hover_format(shown.index),
        hovertemplate="%{y}, %{x}: %{z:.0%}<extra></extra>",
    )
    names = {"type": "category", "autorange": "reversed", "showgrid": False, "tickfont_size": 11}
    figure.layout.yaxis2.update(names, dtick=1 if count <= _MOST_NAMED else None)
    figure.layout.yaxis.update(range=[0, 1], tickformat=".0%", fixedrange=True)
    return style.finish(figure, title, rows + 235).update_layout(hovermode="closest")
