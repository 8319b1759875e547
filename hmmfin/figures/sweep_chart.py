"""What a sweep's combinations earned, and what choosing among them would have."""

import pandas as pd
import plotly.graph_objects as go

from hmmfin.figures.style import LINES, MUTED, faded, finish, line, log_axis, thin

_MOST_LINES, _ROWS_A_LINE = 60, 600


def sweep_chart(compared: pd.DataFrame, tried: pd.DataFrame) -> go.Figure:
    """The growth of 1 under each of the `compared` simple returns, in front of a faint line for those `tried`."""
    growth, others = (1 + compared).cumprod(), (1 + tried).cumprod()
    # Evenly through the ranks, so that the faint lines keep their spread.
    ranked = others.iloc[-1].sort_values().index
    shown = ranked[:: -(-len(ranked) // _MOST_LINES)]
    faint = {"hoverinfo": "skip", "legendgroup": "tried", "line_width": 1, "name": "combinations tried"}
    traces = [
        line(thin(others[[one]], _ROWS_A_LINE, _ROWS_A_LINE)[one], faded(MUTED, 0.3), showlegend=not number, **faint)
        for number, one in enumerate(shown)
    ]
    for (name, values), colour in zip(thin(growth).items(), LINES):
        dash = "dot" if "hindsight" in str(name) else "solid"
        traces.append(line(values, colour, line_width=1.8, line_dash=dash, yhoverformat=".2f"))
    axis = log_axis(pd.concat([growth, others[shown]], axis=1)) | {"title": "Growth of 1"}
    return finish(go.Figure(traces, {"yaxis": axis, "hovermode": "x unified"}))
