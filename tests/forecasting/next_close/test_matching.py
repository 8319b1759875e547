import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hmmfin as hf
from hmmfin.backtesting import score_forecasts

BARS = hf.sample_prices("ibm")[-300:].drop(columns="Adj Close")


@pytest.mark.parametrize("n_matches", [1, 10])
def test_the_forecast_follows_the_rule_worked_with_scipy(n_matches):
    forecaster = hf.LikelihoodMatching(n_matches=n_matches).fit(BARS)
    rows, model = BARS[["Close", "Open", "High", "Low"]].to_numpy()[1:], forecaster.model_
    scores = np.log(sum(stats.multivariate_normal(*state).pdf(rows) for state in zip(model.means_, model.covars_)))
    days = np.argsort(np.abs(scores[:-1] - scores[-1]))[:n_matches]
    change = np.average(np.diff(rows[:, 0])[days], weights=np.exp(1 / (len(rows) - days)))
    assert rows[-1, 0] * np.exp(forecaster.forecast(BARS).mean) == pytest.approx(rows[-1, 0] + change)


def test_a_repeating_pattern_is_forecast_exactly():
    steps = np.tile(np.random.default_rng(0).normal(0, 0.01, 40), 8)
    closes = pd.Series(np.exp(steps.cumsum()), pd.bdate_range("2020", periods=320))
    forecasts = hf.walk_forward(closes, hf.LikelihoodMatching(2, inputs="returns", window=2), min_train=280)
    assert forecasts["mean"].to_numpy() == pytest.approx(forecasts["observed"])


def test_on_random_walks_one_match_costs_the_root_of_two():
    steps = np.random.default_rng(0).normal(0, 0.015, (600, 6))
    walks = pd.DataFrame(np.exp(steps.cumsum(axis=0)), pd.bdate_range("2020", periods=600))
    runs = [hf.walk_forward(walks[k], hf.LikelihoodMatching(), min_train=400, refit_every=200) for k in walks]
    scores = pd.concat(map(score_forecasts, runs))
    assert 1.3 < (scores["mape"] / scores["no_change_mape"]).mean() < 1.55


def test_fusion_lowers_its_error_and_is_repeatable():
    first, second = (hf.FusionForecaster(generations=4).fit(BARS) for _ in range(2))
    assert first.history_[-1] < first.history_[0]
    assert first.forecast(BARS).mean == second.forecast(BARS).mean


def test_only_the_next_close_is_forecast():
    with pytest.raises(ValueError, match="next close"):
        hf.walk_forward(BARS, hf.LikelihoodMatching(), horizon=2, min_train=250)
