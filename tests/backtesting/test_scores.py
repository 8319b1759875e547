import numpy as np
import pandas as pd
import pytest
from scipy import stats

from hmmfin.backtesting import score_forecasts
from hmmfin.backtesting.scores import lead_p_value
from hmmfin.errors import DataError


def normal_forecasts(observed, mean, volatility):
    law = stats.norm(mean, volatility)
    columns = {"observed": observed, "mean": mean, "volatility": volatility, "log_score": law.logpdf(observed)}
    return pd.DataFrame(columns | {"pit": law.cdf(observed), "var_99": -law.ppf(0.01), "var_95": -law.ppf(0.05)})


def test_scores_worked_by_hand():
    row = score_forecasts(normal_forecasts(np.log([1.25, 0.5, 1.0, 2.0]), np.log(1.25), 0.1)).iloc[0]
    assert (row["mape"], row["no_change_mape"]) == pytest.approx(((0 + 150 + 25 + 37.5) / 4, (20 + 100 + 0 + 50) / 4))
    assert row[["direction", "always_up", "breaches_99", "breaches_95"]].tolist() == [2 / 3, 2 / 3, 0.25, 0.5]
    errors = np.log([1, 0.4, 0.8, 1.6])
    assert row["qlike"] == pytest.approx(np.log(0.01) + np.mean(errors**2) / 0.01)
    margins = errors + 0.1 * stats.norm.ppf(0.99)
    assert row["quantile_loss_99"] == pytest.approx(np.maximum(0.01 * margins, -0.99 * margins).mean())
    assert row.filter(like="_p").isna().all()


def test_the_true_forecast_passes_and_beats_one_that_ignores_clusters():
    volatility = np.repeat([0.01, 0.01, 0.03, 0.01] * 10, 100)
    observed = np.random.default_rng(0).normal(0, volatility)
    table = score_forecasts(
        {"true": normal_forecasts(observed, 0, volatility), "flat": normal_forecasts(observed, 0, 0.012)}
    )
    tests = ["kupiec_p_99", "christoffersen_p_99", "calibration_p"]
    assert (table.loc["true", tests] > 0.05).all()
    assert (table.loc["flat", [*tests, "lead_p"]] < 0.001).all()
    assert table.loc["flat", "lead"] == pytest.approx(-1000 * table["log_score"].diff().iloc[1])


def test_without_unchanged_closes_calibration_is_the_plain_test():
    forecasts = normal_forecasts(np.random.default_rng(0).normal(size=500), 0, 1.1)
    plain = stats.kstest(forecasts["pit"], "uniform", method="asymp").pvalue
    assert score_forecasts(forecasts)["calibration_p"].item() == pytest.approx(plain)


@pytest.mark.parametrize("cause", ["stale", "rounded"])
def test_unchanged_closes_neither_fail_the_true_forecast_nor_pass_a_wrong_one(cause):
    rng = np.random.default_rng(0)
    volatility = 0.01 * np.exp(0.3 * np.sin(np.arange(3000) / 50))
    moves = rng.normal(0, volatility)
    stale, rounded = moves * (rng.random(3000) > 0.1), np.diff(np.round(moves.cumsum() * 400), prepend=0) / 400
    observed = stale if cause == "stale" else rounded
    forecasts = {factor: normal_forecasts(observed, 0, factor * volatility) for factor in (1, 0.7, 1.3)}
    true, *wrong = score_forecasts(forecasts)["calibration_p"]
    assert true > 0.05
    assert max(wrong) < 0.001


def test_overlap_does_not_make_chance_look_significant():
    rng = np.random.default_rng(0)
    sums = [np.convolve(rng.normal(size=1000), np.ones(10), "valid") for _ in range(200)]
    assert 0.01 < np.mean([lead_p_value(lead, 0 * lead, horizon=10) < 0.05 for lead in sums]) < 0.11


def test_different_horizons_are_not_compared():
    daily = normal_forecasts(np.zeros(3), 0, 1)
    longer = daily.copy()
    longer.attrs["horizon"] = 10
    with pytest.raises(DataError, match="one horizon"):
        score_forecasts({"daily": daily, "longer": longer})
