"""The fan chart of a forecast."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from hmmfin.figures.style import INK, LINES, PERCENT_TICKS, faded, finish
from hmmfin.spelling import bar_name


def fan_chart(quantiles: pd.DataFrame, closes: pd.Series | None, title: str, levels: bool = False) -> go.Figure:
    """Bands between symmetric `quantiles` (columns) of the cumulative log return, bar by bar (rows).

    With `closes`, the bands are of the price, and follow its recent history. Otherwise they are simple returns.
    With `levels`, the quantiles are of the level of a series, and `closes` is its history.
    """
    bands = pd.concat([quantiles.iloc[:1].set_axis([0]) * 0, quantiles])
    figure = go.Figure()
    if closes is None:
        bands = np.expm1(bands)
    else:
        if levels:
            bands.iloc[0] = closes.iloc[-1]
        else:
            bands = closes.iloc[-1] * np.exp(bands)
        recent = closes.iloc[-max(40, 3 * len(quantiles)) :]
        figure.add_scatter(
            x=np.arange(1 - len(recent), 1),
            y=recent.to_numpy(),
            text=recent.index.astype(str),
            name="Level" if levels else "Close",
            mode="lines",
            line={"color": INK, "width": 1.5},
            hovertemplate="%{y} on %{text}",
        )
    for rank in range(bands.shape[1] // 2):
        low, high = bands.columns[rank], bands.columns[-1 - rank]
        name = f"{high - low:.0%} range"
        edge = {"x": bands.index, "mode": "lines", "line": {"width": 0}, "legendgroup": name}
        shade = faded(LINES[0], 0.15 + 0.05 * rank)
        figure.add_scatter(y=bands[high], name=f"{high:.0%}", showlegend=False, **edge)
        figure.add_scatter(
            y=bands[low],
            name=name,
            fill="tonexty",
            fillcolor=shade,
            hovertemplate=f"{low:.0%} : %{{y}}<extra></extra>",
            **edge,
        )
    figure.add_scatter(x=bands.index, y=bands[0.5], name="Median", mode="lines", line={"color": LINES[0]})
    dates = getattr(closes, "index", None)
    bar = bar_name(dates) if isinstance(dates, pd.DatetimeIndex) and len(dates) > 1 else "bar"
    # Room on the right, or the last bar's label would be cut in half.
    first, last = int(figure.data[0].x[0]), len(quantiles)
    span = [first, last + 0.05 * (last - first)]
    finish(figure, title).update_layout(hovermode="x unified").update_xaxes(
        title=f"{bar.capitalize()}s ahead", range=span
    )
    if closes is None:
        return figure.update_yaxes(title="Cumulative return", tickformat=PERCENT_TICKS, hoverformat=".2%")
    return figure.update_yaxes(title="Level" if levels else "Price", hoverformat=",.5r")
