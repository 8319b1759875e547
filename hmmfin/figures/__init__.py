"""Plotly figures of plain pandas objects, in one style."""

from hmmfin.figures.comparisons import bounds_chart, closes_chart, dot_chart
from hmmfin.figures.fan import fan_chart
from hmmfin.figures.forecast_charts import breach_chart, calibration_chart, gain_chart
from hmmfin.figures.regime_charts import regime_chart, regime_heatmap
from hmmfin.figures.search_charts import fitness_chart, selection_chart
from hmmfin.figures.style import regime_colours
from hmmfin.figures.trading_charts import equity_chart, positions_chart, years_chart

__all__ = [
    "bounds_chart",
    "breach_chart",
    "calibration_chart",
    "closes_chart",
    "dot_chart",
    "equity_chart",
    "fan_chart",
    "fitness_chart",
    "gain_chart",
    "positions_chart",
    "regime_chart",
    "regime_colours",
    "regime_heatmap",
    "selection_chart",
    "years_chart",
]
