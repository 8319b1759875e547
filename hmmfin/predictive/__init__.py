"""Predictive distributions: exact for the next bar, simulated and cumulative beyond it."""

from hmmfin.predictive.forecast import DiscreteForecast, Forecast
from hmmfin.predictive.mixture import Mixture
from hmmfin.predictive.outlook import Feedback, Outlook, check_horizon

__all__ = ["DiscreteForecast", "Feedback", "Forecast", "Mixture", "Outlook", "check_horizon"]
