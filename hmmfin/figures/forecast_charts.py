"""How forecasts fared. Each figure takes frames as `walk_forward` returns them."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from hmmfin.figures import style

_BINS = 20


def breach_chart(forecasts: pd.DataFrame, level: float = 99, *, title: str | None = None) -> go.Figure:
    """Each return against the value at risk forecast for it, both as simple returns, with the breaches marked.

    Parameters
    ----------
    forecasts : DataFrame
        As `walk_forward` returns it.
    level : float
        In percent: one of the levels that `forecasts` has.
    title : str, optional
        Shown above the figure.

    Returns
    -------
    plotly Figure

    Examples
    --------
    >>> forecasts = pd.DataFrame({"observed": [0.01, -0.03, -0.01], "var_99": 0.02})
    >>> breach_chart(forecasts).data[-1].name
    '1 of 3 beyond it (33.3%)'
    """
    losses = forecasts[f"var_{level:g}".replace(".", "")]
    both = np.expm1(pd.DataFrame({"Return": forecasts["observed"], f"{level:g}% VaR": -losses}))
    beyond = int((forecasts["observed"] < -losses).sum())
    count = f"{beyond:,} of {len(both):,} beyond it ({beyond / len(both):.1%})"
    observed, limit = (column for _, column in style.thin(both).items())
    marks = {"mode": "markers", "marker": {"color": style.REGIME_SCALE[-1], "size": 5}, "hoverinfo": "skip"}
    figure = go.Figure(
        [
            style.line(observed, "#b4bcc5", line_width=0.8),
            style.line(limit, style.INK, line_width=1),
            style.line(observed[observed < limit].rename(count), style.INK, **marks),
        ]
    )
    figure.update_yaxes(title="Return", tickformat=style.PERCENT_TICKS, hoverformat=".2%")
    figure.update_xaxes(range=style.along(observed.index[[0, -1]]))
    return style.finish(figure, title, 340).update_layout(hovermode="x unified")


def calibration_chart(forecasts: pd.DataFrame, *, title: str | None = None) -> go.Figure:
    """How often outcomes fell in each twentieth of their forecast, against the 95% range of a perfect forecaster.

    Parameters
    ----------
    forecasts : DataFrame
        As `walk_forward` returns it. Of forecasts that overlap, only those a whole horizon apart are counted.
    title : str, optional
        Shown above the figure.

    Returns
    -------
    plotly Figure

    Examples
    --------
    >>> even = pd.DataFrame({"pit": (np.arange(100) + 0.5) / 100})
    >>> set(calibration_chart(even).data[0].y.tolist())
    {0.05}
    """
    from scipy.stats import binom

    pit = forecasts["pit"].iloc[:: forecasts.attrs.get("horizon", 1)].dropna()
    counts, edges = np.histogram(pit.clip(0, 1), _BINS, (0, 1))
    low, high = np.array(binom.interval(0.95, len(pit), 1 / _BINS)) / len(pit)
    bars = {"name": "Outcomes", "marker_color": style.faded(style.LINES[0], 0.7), "yhoverformat": ".1%"}
    figure = go.Figure(go.Bar(x=(edges[1:] + edges[:-1]) / 2, y=counts / len(pit), **bars))
    figure.add_hrect(low, high, name="Range of chance", showlegend=True, fillcolor=style.INK, opacity=0.15)
    figure.add_hline(1 / _BINS, line={"color": style.INK, "dash": "dot", "width": 1})
    figure.update_xaxes(title="Percentile of the forecast (losses to the left)", tickformat=".0%", range=[0, 1])
    figure.update_yaxes(
        title="Share of outcomes", tickformat=".1~%", range=[0, 1.15 * max(high, counts.max() / len(pit))]
    )
    return style.finish(figure, title, 280).update_layout(bargap=0.06)


def gain_chart(
    forecasts: pd.DataFrame, baselines: Mapping[str, pd.DataFrame], *, title: str | None = None
) -> go.Figure:
    """The forecasts' cumulative log score less each baseline's: a rising line is the forecasts winning.

    Parameters
    ----------
    forecasts : DataFrame
        As `walk_forward` returns it.
    baselines : dict of DataFrame
        The same of each rival, by name.
    title : str, optional
        Shown above the figure.

    Returns
    -------
    plotly Figure

    Examples
    --------
    >>> ours, theirs = pd.DataFrame({"log_score": [3.0, 3.5]}), pd.DataFrame({"log_score": [2.0, 4.0]})
    >>> gain_chart(ours, {"EWMA": theirs}).data[0].y.tolist()
    [1.0, 0.5]
    """
    leads = pd.DataFrame({name: forecasts["log_score"] - rival["log_score"] for name, rival in baselines.items()})
    gains, figure = style.thin(leads.dropna(how="all").cumsum()), go.Figure()
    for name, colour in zip(gains, cycle(style.LINES)):
        figure.add_trace(style.line(gains[name], colour, showlegend=True))
    figure.update_yaxes(title="Cumulative gain (nats)", hoverformat=",.1f")
    return style.finish(figure, title, 320).update_layout(hovermode="x unified")
