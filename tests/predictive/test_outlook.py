import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from hmmfin.predictive import Forecast, Mixture, Outlook

MOVES = np.array([[0.9, 0.1], [0.3, 0.7]])
MEANS, SCALES = np.array([0.001, -0.004]), np.array([0.007, 0.025])
CHAIN = Outlook(np.array([[0.8, 0.2]]), MOVES[None, None], MEANS, SCALES, np.full(2, np.inf), None, ("calm", "wild"))


def enumerated(horizon):
    paths = np.array(list(itertools.product(range(2), repeat=horizon)))
    weights = CHAIN.probabilities[0, paths[:, 0]] * MOVES[paths[:, :-1], paths[:, 1:]].prod(axis=1)
    return Mixture(weights, MEANS[paths].sum(axis=1), np.sqrt((SCALES[paths] ** 2).sum(axis=1)))


@pytest.mark.parametrize(("horizon", "tolerance"), [(1, 1e-12), (2, 0.02), (10, 0.04)])
def test_forecast_equals_the_enumeration_of_all_paths(horizon, tolerance):
    forecast, exact = Forecast(CHAIN, horizon, "today"), enumerated(horizon)
    found = forecast.volatility, forecast.value_at_risk(), forecast.expected_shortfall(), forecast.pdf(0.01)
    wanted = exact.std(), *exact.tail_risk(0.99), np.exp(exact.logpdf(0.01))
    assert found == pytest.approx(np.ravel(wanted), rel=tolerance)
    assert forecast.regimes.iloc[-1].to_numpy() == pytest.approx(
        [0.8, 0.2] @ np.linalg.matrix_power(MOVES, horizon - 1)
    )


def test_simulation_keeps_the_variance_of_fat_tails():
    outlook = Outlook.independent(1, 0.0, 1.0, df=4.0)
    assert outlook.distribution(9).std()[0] == pytest.approx(np.sqrt(9 * 2), rel=0.02)


def test_a_dates_simulation_does_not_depend_on_the_others():
    many = replace(CHAIN, probabilities=np.array([[0.8, 0.2], [0.1, 0.9], [0.5, 0.5]]))
    assert many.distribution(5).quantile(0.01)[0] == CHAIN.distribution(5).quantile(0.01)[0]


def test_a_pool_is_the_mean_of_its_members():
    other = Outlook.independent(1, 0.0, 0.01, df=5.0)
    pool = Outlook.pool([CHAIN, other])
    for horizon, tolerance in [(1, 1e-12), (5, 0.03)]:
        cdfs = [member.distribution(horizon, 4096).cdf(-0.02)[0] for member in (pool, CHAIN, other)]
        assert cdfs[0] == pytest.approx(np.mean(cdfs[1:]), rel=tolerance)


def test_paths_are_seeded_and_follow_the_distribution():
    forecast = Forecast(CHAIN, 10, "today")
    paths = forecast.paths(5000, random_state=1)
    assert paths.shape == (10, 5000)
    assert paths.equals(forecast.paths(5000, random_state=1))
    assert not paths.equals(forecast.paths(5000, random_state=2))
    assert paths.std(axis=1).to_numpy() == pytest.approx(forecast.to_frame()["volatility"], rel=0.03)
    assert forecast.cdf(forecast.quantile([0.05, 0.9])) == pytest.approx([0.05, 0.9])


def test_the_fan_starts_at_the_last_close_and_labels_stay_text():
    closes = pd.Series([99.0, 100.0], pd.date_range("2020-01-01", periods=2))
    forecast = Forecast(CHAIN, 3, "<b>", closes)
    lowest = forecast.plot().data[2].y
    assert (lowest[0], lowest[-1]) == pytest.approx((100, 100 * np.exp(-forecast.value_at_risk(0.99))))
    assert "&lt;b&gt;" in forecast._repr_html_()


@pytest.mark.parametrize("horizon", [0, -1, 2.5, 10**9])
def test_a_bad_horizon_is_refused(horizon):
    with pytest.raises(ValueError, match="horizon"):
        Forecast(CHAIN, horizon, "today")


@pytest.mark.parametrize("n", [0, 2.5, 10**8])
def test_too_many_paths_are_refused(n):
    with pytest.raises(ValueError, match="n must be"):
        Forecast(CHAIN, 10, "today").paths(n)


def test_percentages_are_simple_losses():
    forecast = Forecast(Outlook.independent(1, 0.0, 0.6), 1, "today")
    loss = 1 - np.exp(-2.3263479 * 0.6)
    assert f"{loss:.2%}" in forecast._repr_html_()
    figure = forecast.plot()
    assert figure.data[1].y[-1] == pytest.approx(-loss)
    assert figure.layout.xaxis.range[1] > 1


def test_later_bars_leave_the_simulated_ones_as_they_were():
    chain = replace(CHAIN, df=np.array([30.0, 4.0]))
    at_once = [(step.quantile(0.01), totals.std()) for step, totals in chain.simulate(4, 256)]
    afterwards = [(step.quantile(0.01), totals.std()) for step, totals in list(chain.simulate(4, 256))]
    assert at_once == afterwards
