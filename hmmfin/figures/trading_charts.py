"""How trading rules fared. Each figure takes a column for each rule."""

from itertools import cycle

import pandas as pd
import plotly.graph_objects as go

from hmmfin.figures import style


def equity_chart(
    returns: pd.DataFrame, drawdowns: pd.DataFrame | None = None, *, title: str | None = None
) -> go.Figure:
    """The growth of one unit of wealth, above its drawdowns.

    Parameters
    ----------
    returns : DataFrame
        Simple returns, a column for each rule. A rule with "hindsight" in its name is dotted.
    drawdowns : DataFrame, optional
        Of any of the same rules.
    title : str, optional
        Shown above the figure.

    Returns
    -------
    plotly Figure

    Examples
    --------
    >>> equity_chart(pd.DataFrame({"strategy": [1.0, -0.25]})).data[0].y.tolist()
    [2.0, 1.5]
    """
    wealth = style.thin((1 + returns).cumprod())
    figure = style.panels([1]) if drawdowns is None else style.panels([2, 1], gap=0.04)
    for rank, (rule, colour) in enumerate(zip(returns, cycle(style.LINES))):
        dash = "dot" if "hindsight" in str(rule).lower() else "solid"
        look = {"legendgroup": str(rank), "line_dash": dash, "line_width": 1 if rank else 1.7, "zorder": int(not rank)}
        figure.add_trace(style.line(wealth[rule], colour, yhoverformat=",.3f", **look))
        if drawdowns is not None and rule in drawdowns:
            below = {"yaxis": "y2", "showlegend": False, "yhoverformat": ".1%"}
            figure.add_trace(style.line(drawdowns[rule].reindex(wealth.index), colour, **below, **look))
    figure.layout.yaxis.update(style.log_axis(wealth), title="Growth of 1 (log scale)")
    if drawdowns is not None:
        figure.layout.yaxis2.update(title="Drawdown", tickformat=style.PERCENT_TICKS)
    return style.finish(figure, title, 380 if drawdowns is None else 500).update_layout(legend_tracegroupgap=0)


def positions_chart(positions: pd.DataFrame, *, title: str | None = None) -> go.Figure:
    """A strategy's share of wealth in each asset, stacked.

    Parameters
    ----------
    positions : DataFrame
        A column for each asset, as in a basket's backtest. If any is ever short, they are drawn as lines.
    title : str, optional
        Shown above the figure.

    Returns
    -------
    plotly Figure

    Examples
    --------
    >>> [trace.stackgroup for trace in positions_chart(pd.DataFrame({"SPY": [0.6], "TLT": [0.4]})).data]
    ['wealth', 'wealth']
    """
    shown, figure = style.thin(positions), go.Figure()
    stacked = {"stackgroup": "wealth", "line_width": 0} if (positions >= 0).all(axis=None) else {}
    for asset, colour in zip(shown, cycle(style.LINES)):
        figure.add_trace(style.line(shown[asset], colour, name=style.as_text(asset), showlegend=True, **stacked))
    figure.update_yaxes(title="Share of wealth", tickformat=".0%", hoverformat=".1%", fixedrange=True)
    return style.finish(figure, title, 280).update_layout(hovermode="x unified")


def years_chart(by_year: pd.DataFrame, *, title: str | None = None) -> go.Figure:
    """Each rule's return in each year, side by side.

    Parameters
    ----------
    by_year : DataFrame
        A row for each year and a column for each rule, as in a backtest's `by_year`.
    title : str, optional
        Shown above the figure.

    Returns
    -------
    plotly Figure

    Examples
    --------
    >>> years_chart(pd.DataFrame({"buy_and_hold": [0.1, -0.2]}, [2021, 2022])).data[0].name
    'buy and hold'
    """
    figure = go.Figure()
    for rule, colour in zip(by_year, cycle(style.LINES)):
        name = style.as_text(rule).replace("_", " ")
        figure.add_bar(x=style.along(by_year.index), y=by_year[rule], name=name, marker_color=colour)
    figure.update_xaxes(tickformat="d", dtick=1 if len(by_year) < 8 else None)
    figure.update_yaxes(title="Return", tickformat=style.PERCENT_TICKS, hoverformat=".2%")
    return style.finish(figure, title, 300).update_layout(hovermode="x unified")
