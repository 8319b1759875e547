"""Regimes over time: of one series, and of many."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from hmmfin.figures import style

_MOST_CELLS, _MOST_NAMED = 120_000, 60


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
    probabilities : DataFrame, or dict of them by caption
        A column for each regime, from calm to turbulent. A dict gives a panel each: real time and hindsight, say.
    labels : Series, optional
        The regime to shade at each date. By default the likeliest in the first panel.
    log : bool
        Whether the axis of `values` is logarithmic.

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
    height = 330 + 115 * len(views)
    figure = style.panels([3, *[1] * len(views)], [None, *views], gap=32 / height)
    shading = f"y{len(views) + 2}"
    figure.add_traces(_bands(first.idxmax(axis=1) if labels is None else labels, first.columns, shading))
    figure.add_trace(style.line(values, style.INK, showlegend=False, yhoverformat=",.6~r", zorder=1))
    for row, view in enumerate(views.values(), 2):
        shown = style.coarsen(view)
        dates = style.along(shown.index)
        # The most turbulent regime stands on the axis, where its height is easiest to read.
        for name, colour in list(zip(view.columns, style.regime_colours(view.shape[1])))[::-1]:
            figure.add_scatter(
                x=dates,
                y=shown[name].to_numpy(dtype=np.float32),
                yaxis=f"y{row}",
                name=style.as_text(name),
                stackgroup=f"panel {row}",
                mode="none",
                fillcolor=style.faded(colour, 0.85),
                showlegend=False,
                xhoverformat=style.hover_format(shown.index),
                yhoverformat=".0%",
            )
        figure.layout[f"yaxis{row}"].update(range=[0, 1], tickvals=[0, 1], tickformat=".0%", fixedrange=True)
    name = style.as_text("Value" if values.name is None else values.name)
    figure.layout.yaxis.update(style.log_axis(values) if log else {}, title=f"{name} (log scale)" if log else name)
    hidden = {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True}
    figure.update_layout({f"yaxis{len(views) + 2}": hidden}, legend_itemclick=False, legend_itemdoubleclick=False)
    return style.finish(figure, title, height)


def _bands(labels: pd.Series, regimes: pd.Index, axis: str) -> list[go.Scatter]:
    """One filled step line for each regime, since a shape for each episode would make the page crawl."""
    shares = style.coarsen(pd.DataFrame({k: labels == name for k, name in enumerate(regimes)}))
    states, dates = shares.to_numpy(dtype=float).argmax(1), style.along(shares.index)
    bands = []
    for state, (name, colour) in enumerate(zip(regimes, style.regime_colours(len(regimes)))):
        inside = states == state
        corners = np.unique([0, *np.flatnonzero(np.diff(inside)) + 1, len(inside) - 1])
        look = {"mode": "none", "line_shape": "hv", "fill": "tozeroy", "fillcolor": style.faded(colour, 0.3)}
        steps = {"x": dates[corners], "y": inside[corners].astype(np.int8), "yaxis": axis}
        bands.append(go.Scatter(name=style.as_text(name), hoverinfo="skip", **steps, **look))
    return bands


def regime_heatmap(turbulence: pd.DataFrame, *, title: str | None = None) -> go.Figure:
    """Many tickers' probability of turbulence, below the share of them for which it is over a half.

    Parameters
    ----------
    turbulence : DataFrame
        A column for each ticker, as in the result of `backtest_many`; NaN where a ticker has no bar.

    Examples
    --------
    >>> turbulence = pd.DataFrame({"A": [0.1, 0.9], "B": [0.2, 0.3]}, pd.date_range("2024-01-02", periods=2))
    >>> regime_heatmap(turbulence).data[0].y.tolist()
    [0.0, 0.5]
    """
    count = turbulence.shape[1]
    # Over another market's holiday a ticker keeps its last value; before its first bar and after its last it has none.
    turbulence = turbulence.ffill(limit_area="inside")
    share = (turbulence > 0.5).sum(axis=1) / turbulence.count(axis=1)
    shown = style.coarsen(turbulence, int(np.clip(_MOST_CELLS // count, 100, 1500)))
    rows = int(np.clip(16 * count, 90, 16 * _MOST_NAMED if count <= _MOST_NAMED else 620))
    captions = ["Share of tickers in turbulence", "Probability of turbulence"]
    figure = style.panels([130, rows], captions, gap=40 / (rows + 170))
    red = style.REGIME_SCALE[-1]
    area = {"fill": "tozeroy", "fillcolor": style.faded(red, 0.25), "yhoverformat": ".0%", "showlegend": False}
    figure.add_trace(style.line(share.rename("In turbulence"), red, **area))
    figure.add_heatmap(
        x=style.along(shown.index),
        y=[style.as_text(ticker) for ticker in shown.columns],
        z=shown.to_numpy(dtype=np.float32).T,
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
