import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import hmmfin as hf

PRICES = hf.sample_prices("sp500")[-601:]
RETURNS = hf.log_returns(PRICES)
PAIR = pd.DataFrame({"sp500": RETURNS, "nasdaq": hf.log_returns(hf.sample_prices("nasdaq"))[-600:]})


@pytest.mark.parametrize(
    ("settings", "inputs"),
    [
        ({"emission": "gaussian"}, {}),
        ({"emission": "mixture", "n_components": 2}, {}),
        ({"ar_order": 2}, {}),
        ({}, {"exog": PAIR["nasdaq"]}),
        ({}, {"transition_exog": RETURNS.shift()}),
    ],
)
def test_the_forecast_density_is_the_next_term_of_the_likelihood(settings, inputs):
    model = hf.RegimeHMM(2, **settings).fit(RETURNS, **inputs)
    gain = model.score(RETURNS, **inputs) - model.score(RETURNS[:-1], **inputs)
    assert model.forecast(RETURNS[:-1], **inputs).logpdf(RETURNS.iloc[-1]) == pytest.approx(gain, abs=1e-8)


def test_inputs_ahead_drive_the_moves_and_the_last_is_held():
    driver = RETURNS.shift()
    model = hf.RegimeHMM(2).fit(RETURNS, transition_exog=driver)
    past = RETURNS[:-2]
    wanted = model.predict_proba(past, transition_exog=driver).iloc[-1].to_numpy()
    for value in driver.iloc[[-2, -1, -1]]:
        wanted = wanted @ softmax(model.transition_coef_ @ [1, value], axis=1)
    assert model.forecast(past, 3, transition_exog=driver).regimes.loc[3].to_numpy() == pytest.approx(wanted)
    with pytest.raises(hf.DataError, match="after the last of X"):
        model.forecast(RETURNS, transition_exog=driver)


def test_a_portfolio_has_the_moments_of_its_columns():
    model, weights = hf.RegimeHMM(2).fit(PAIR), np.array([1.0, -0.5])
    forecast = model.forecast(PAIR, target={"nasdaq": -0.5, "sp500": 1})
    chances, means = forecast.regimes.loc[1].to_numpy(), model.means_ @ weights
    variance = chances @ (model.covars_ @ weights @ weights + means**2) - (chances @ means) ** 2
    assert (forecast.mean, forecast.volatility**2) == pytest.approx((chances @ means, variance))
    with pytest.raises(hf.DataError, match="nasdaq"):
        model.forecast(PAIR, target="dow")


@pytest.mark.parametrize("emission", ["gaussian", "student"])
def test_a_vector_autoregression_has_its_textbook_moments(emission):
    rng, values = np.random.default_rng(0), np.zeros((800, 2))
    for t in range(1, 800):
        values[t] = values[t - 1] @ [[0.2, 0.1], [0.7, 0.5]] + rng.standard_t(9, 2) @ [[1, 0.5], [0, 1]]
    model = hf.RegimeHMM(1, emission=emission, ar_order=1).fit(values)
    level, mean, variance, response = values[-1], 0, 0, np.zeros(2)
    for _ in range(4):
        level, response = model.intercept_[0] + level @ model.coef_[0], [1, 0] + model.coef_[0] @ response
        mean, variance = mean + level[0], variance + response @ model.covars_[0] @ response
    forecast = model.forecast(values, 4)
    assert forecast.mean == pytest.approx(mean, abs=0.03 * variance**0.5)
    assert forecast.volatility == pytest.approx(variance**0.5, rel=0.02)


@pytest.mark.parametrize("emission", ["categorical", "poisson"])
def test_discrete_probabilities_are_ratios_of_likelihoods(emission):
    counts = np.minimum(RETURNS.abs().to_numpy() // 0.005, 3).astype(int)
    model = hf.RegimeHMM(2, emission=emission).fit(counts)
    table = model.forecast(counts, 2).probabilities
    assert table.loc[1, 2] == pytest.approx(np.exp(model.score(np.append(counts, 2)) - model.score(counts)))
    assert table.sum(axis=1).tolist() == pytest.approx([1, 1])


def test_each_sequence_gets_its_own_forecast():
    model = hf.RegimeHMM(2).fit(RETURNS)
    forecasts = model.forecast({"early": RETURNS[:300], "all": RETURNS})
    assert forecasts["early"].volatility == model.forecast(RETURNS[:300]).volatility < forecasts["all"].volatility
