"""Predictive distributions: exact for the next bar, simulated and cumulative beyond it."""

from hmmfin.predictive.forecast import DiscreteForecast, Forecast
from hmmfin.predictive.joint_forecast import JointForecast
from hmmfin.predictive.joint_outlook import JointOutlook
from hmmfin.predictive.mixture import Mixture
from hmmfin.predictive.outlook import Feedback, Outlook, check_horizon
from hmmfin.predictive.risk import RISK_LEVELS, check_levels, level_name, risk_columns

__all__ = [
    "RISK_LEVELS",
    "DiscreteForecast",
    "Feedback",
    "Forecast",
    "JointForecast",
    "JointOutlook",
    "Mixture",
    "Outlook",
    "check_horizon",
    "check_levels",
    "level_name",
    "risk_columns",
]
