import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hmmfin as hf
from hmmfin.forecasting import BASELINES, RegimeForecaster

pytestmark = pytest.mark.filterwarnings("ignore::hmmfin.DataWarning")
PRICES = hf.sample_prices("sp500")[-401:]
FOLDS = {"min_train": 300, "window": 320, "refit_every": 50}
FORECASTERS = {name: make() for name, make in BASELINES.items()} | {
    "pool": hf.ScaledPool(),
    "model": hf.RegimeHMM(2),
    "driven": RegimeForecaster(hf.RegimeHMM(2), ["log_return", "log_range"], drivers="log_return"),
    "matching": hf.LikelihoodMatching(2),
    "fusion": hf.FusionForecaster(2, population_size=3, generations=1),
}


class Recorder:
    """A user's forecaster, whose mean tells what it was shown."""

    def fit(self, prices):
        self.trained = len(prices)

    def forecast(self, prices, horizon):
        return stats.t(5, self.trained + len(prices) / 1000, 0.01)


def altered(prices, row):
    """Other prices from `row` on: a crash, and then flat bars."""
    changed = prices.astype(float)
    changed.iloc[row:] = np.outer(prices["Close"][row:][::-1], np.full(prices.shape[1], 0.7))
    return changed


@pytest.mark.parametrize(
    ("name", "horizon"), [*((name, 1) for name in FORECASTERS), ("pool", 3), ("driven", 3), ("har", 3)]
)
def test_later_rows_change_no_forecast_and_flat_bars_do_no_harm(name, horizon):
    def run(prices):
        return hf.walk_forward(prices, FORECASTERS[name], horizon=horizon, **FOLDS)

    whole, cut, changed = run(PRICES), run(PRICES[:331]), run(altered(PRICES, 331))
    pd.testing.assert_frame_equal(cut, whole[: len(cut)], rtol=1e-11, atol=1e-15)
    made_before = whole.drop(columns=["observed", "log_score", "pit"])[: len(cut) + horizon]
    pd.testing.assert_frame_equal(changed[made_before.columns][: len(made_before)], made_before, rtol=1e-11, atol=1e-15)
    assert np.isfinite(changed).all(axis=None)


@pytest.mark.parametrize("horizon", [1, 5])
def test_a_users_forecaster_sees_only_its_window_and_its_past(horizon):
    mine = Recorder()
    found = hf.walk_forward(PRICES[:361], mine, horizon=horizon, **FOLDS)
    assert not hasattr(mine, "trained")
    assert found.index.equals(PRICES.index[300 + horizon : 361])
    assert found["observed"].to_numpy() == pytest.approx(np.log(PRICES["Close"]).diff(horizon)[found.index])
    assert found["mean"].iloc[[0, 49, 50]].tolist() == pytest.approx([301.301, 301.350, 321.321])
    law = stats.t(5, 0, 0.01)
    tail = law.expect(ub=law.ppf(0.01), conditional=True)
    assert found["es_99"].iloc[0] + found["mean"].iloc[0] == pytest.approx(-tail, rel=1e-4)


def test_a_users_warm_start_is_turned_on_in_the_copy():
    class Counter(Recorder):
        warm_start, trained = False, 0

        def fit(self, prices):
            self.trained = self.trained + 1 if self.warm_start else 1

    mine = Counter()
    assert hf.walk_forward(PRICES, mine, **FOLDS)["mean"].astype(int).unique().tolist() == [1, 2]
    assert not mine.warm_start


def test_a_row_is_the_forecast_made_the_day_before():
    found = hf.walk_forward(PRICES, **FOLDS)
    risks = ["var_99", "var_95", "es_99", "es_95", "var_975", "es_975"]
    assert list(found) == ["observed", "mean", "volatility", "log_score", "pit", *risks]
    forecast, row = hf.ScaledPool().fit(PRICES[:301]).forecast(PRICES[:320]), found.loc[PRICES.index[320]]
    wanted = forecast.to_frame().loc[1]
    assert row[wanted.index].to_numpy() == pytest.approx(wanted)
    assert (row["log_score"], row["pit"]) == pytest.approx(
        (forecast.logpdf(row["observed"]), forecast.cdf(row["observed"]))
    )


def test_a_dated_driver_is_lagged_for_the_user():
    def run(drivers):
        return hf.walk_forward(PRICES, RegimeForecaster(hf.RegimeHMM(2), drivers=drivers), **FOLDS)["volatility"]

    fear = hf.log_returns(PRICES).abs()
    before, after = run(fear), run(fear.mask(fear.index == PRICES.index[320], 0.05))
    assert (before != after).idxmax() == PRICES.index[321]


def test_the_pool_copes_with_2008_better_than_a_plain_model():
    prices = hf.sample_prices("sp500")[:"2008"]
    pool, plain = (
        hf.walk_forward(prices, one, min_train=2000, refit_every=252)
        for one in (None, hf.RegimeHMM(2, emission="gaussian"))
    )
    assert (pool["pit"]["2008-09":] < 0.01).sum() < (plain["pit"]["2008-09":] < 0.01).sum() / 2
    assert pool["log_score"].mean() > plain["log_score"].mean() + 0.02


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, hf.DataError, "at least 758 rows"),
        ({"refit_every": 0}, ValueError, "refit_every"),
        ({"horizon": 1.5}, ValueError, "horizon"),
        ({"forecaster": hf.ScaledPool}, TypeError, "forecaster"),
        ({"min_train": 10}, hf.DataError, "training window 2017-05-"),
    ],
)
def test_bad_settings_are_named(options, error, message):
    with pytest.raises(error, match=message):
        hf.walk_forward(PRICES, **options)
