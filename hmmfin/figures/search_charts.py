"""How a fit went: the criteria by state count, and fitness by generation."""

from collections.abc import Mapping
from itertools import cycle

import pandas as pd
import plotly.graph_objects as go

from hmmfin.figures import style

# OEHS is minus a log-likelihood, and the others are minus twice one.
_TO_DEVIANCE = {"oehs": 2, "bic": 1, "icl": 1, "aic": 1}


def selection_chart(selection: pd.DataFrame, kgo_clusters: int | None = None, *, title: str | None = None) -> go.Figure:
    """Each criterion's distance from its own best value, by state count, with the count chosen and KGO's.

    Parameters
    ----------
    selection, kgo_clusters
        A model's `selection_` and `kgo_clusters_`.
    title : str, optional
        Shown above the figure.

    Returns
    -------
    plotly Figure

    Examples
    --------
    >>> table = pd.DataFrame({"bic": [30.0, 10.0, 14.0], "chosen": [False, True, False]}, [1, 2, 3])
    >>> selection_chart(table).data[0].y.tolist()
    [20.0, 0.0, 4.0]
    """
    figure = go.Figure()
    criteria = selection.filter(list(_TO_DEVIANCE)).dropna(axis=1, how="all")
    excess = (criteria - criteria.min()) * [_TO_DEVIANCE[name] for name in criteria]
    for name, colour, symbol in zip(criteria, style.LINES, ("circle", "square", "diamond", "x")):
        marks = {"mode": "lines+markers", "marker": {"symbol": symbol, "size": 8}}
        figure.add_trace(style.line(excess[name].rename(name.upper()), colour, yhoverformat=",.1f", **marks))
    for count in selection.index[selection["chosen"]]:
        band = {"fillcolor": style.faded(style.LINES[0], 0.14), "line_width": 0, "layer": "below"}
        figure.add_vrect(count - 0.2, count + 0.2, name="chosen", showlegend=True, **band)
    if kgo_clusters is not None:
        dotted = {"color": style.MUTED, "dash": "dot", "width": 2}
        figure.add_vline(kgo_clusters, name=f"KGO's clusters: {kgo_clusters}", showlegend=True, line=dotted)
    figure.update_xaxes(title="Number of states", dtick=1, showgrid=False)
    # Counts far from the chosen one are so much worse that they would flatten the real contest.
    chosen = selection["chosen"].idxmax()
    contest = excess.loc[chosen - 1 : chosen + 1]
    top = max(contest.where(contest < float("inf")).max(axis=None), 1)
    figure.update_yaxes(title="Deviance above the best", range=[-0.05 * top, 1.1 * top])
    return style.finish(figure, title, 320).update_layout(hovermode="x unified")


def fitness_chart(
    history: pd.DataFrame | Mapping[str, pd.DataFrame], by: str = "generation", *, title: str | None = None
) -> go.Figure:
    """The best and the median fitness as a search went on.

    Parameters
    ----------
    history : DataFrame, or dict of them by name
        A model's `history_`, drawn with a colour for each state count; or several searches' histories.
    by : {"generation", "passes"}
        The x axis. Passes over the data are the fair one for comparing searches.
    title : str, optional
        Shown above the figure.

    Returns
    -------
    plotly Figure

    Examples
    --------
    >>> log = pd.DataFrame({"n_states": 2, "generation": [0, 1], "best": [5.0, 6.0], "median": [1.0, 4.0]})
    >>> [trace.name for trace in fitness_chart(log).data]
    ['2 states, best', '2 states, median']
    """
    if isinstance(history, pd.DataFrame):
        history = {f"{n} state{'s' * (n != 1)}": part for n, part in history.groupby("n_states")}
    figure = go.Figure()
    for (name, log), colour in zip(history.items(), cycle(style.LINES)):
        for column, dash in (("best", "solid"), ("median", "dot")):
            fitness = log.set_index(by)[column].rename(f"{name}, {column}")
            mode = "lines+markers" if len(log) < 30 else "lines"
            figure.add_trace(style.line(fitness, colour, mode=mode, line_dash=dash, line_width=1.8))
    few = max(log[by].max() for log in history.values()) < 10
    figure.update_xaxes(title=by.capitalize(), dtick=1 if few else None)
    figure.update_yaxes(title="Fitness (log-likelihood)", tickformat=",~f", hoverformat=",.2f")
    return style.finish(figure, title).update_layout(hovermode="x unified")
