"""The default forecaster on baskets, and its scenarios."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hmmfin as hf
from hmmfin.forecasting import HAR
from hmmfin.prices import as_basket

pytestmark = pytest.mark.filterwarnings("ignore::hmmfin.DataWarning")
BASKET = as_basket({name: hf.sample_prices(name)["2006":"2011"] for name in ("sp500", "aapl", "ibm")}, check=False)
WEIGHTS = {"sp500": 0.7, "aapl": 0.5, "ibm": -0.4}


@pytest.fixture(scope="module")
def pool():
    return hf.ScaledPool().fit(BASKET)


@pytest.mark.parametrize("horizon", [1, 5])
def test_a_basket_of_one_equals_the_single_asset(horizon):
    prices = BASKET["aapl"]
    alone = hf.ScaledPool().fit(prices).forecast(prices, horizon)
    joint = hf.ScaledPool().fit({"aapl": prices}).forecast({"aapl": prices}, horizon)
    assert joint.portfolio().to_frame().equals(alone.to_frame())
    assert (joint.mean.item(), joint.volatility.item()) == pytest.approx((alone.mean, alone.volatility), rel=1e-6)
    assert joint.paths(50)[..., 0] == pytest.approx(alone.paths(50).to_numpy().T, rel=1e-6)
    assert joint.contributions()["es"].item() == pytest.approx(alone.expected_shortfall(), rel=1e-3)


def test_the_order_of_the_assets_changes_nothing(pool):
    backwards = dict(reversed(BASKET.items()))
    wanted, found = pool.forecast(BASKET, 3), hf.ScaledPool().fit(backwards).forecast(backwards, 3)
    assert list(found.assets) == list(backwards)
    assert found.paths(20)[..., ::-1] == pytest.approx(wanted.paths(20))
    assert found.contributions(WEIGHTS)[::-1].to_numpy() == pytest.approx(wanted.contributions(WEIGHTS).to_numpy())


@pytest.mark.parametrize("horizon", [1, 4])
def test_moments_risk_and_contributions_are_those_of_the_paths(pool, horizon):
    joint = pool.forecast(BASKET, horizon)
    paths = joint.paths(2**17, random_state=1)
    assert np.cov(paths[:, -1].T) == pytest.approx(joint.covariance.to_numpy(), rel=0.05)
    assert paths[:, -1].mean(axis=0) == pytest.approx(joint.mean.to_numpy(), abs=3e-4)

    gains = np.expm1(np.diff(paths, axis=1, prepend=0)) / 3
    losses = -np.log1p(gains.sum(axis=2)).sum(axis=1)
    portfolio, parts, var = joint.portfolio(), joint.contributions(level=0.975), np.quantile(losses, 0.975)
    wanted = portfolio.value_at_risk(0.975), portfolio.expected_shortfall(0.975)
    assert (var, losses[losses > var].mean()) == pytest.approx(wanted, rel=0.03)
    assert tuple(parts[["var", "es"]].sum()) == pytest.approx(wanted, rel=1e-3)
    for column, chosen in {"var": np.abs(losses / var - 1) < 0.05, "es": losses > var}.items():
        shares = gains[chosen].sum(axis=(0, 1)) / gains[chosen].sum()
        assert (parts[column] / parts[column].sum()).to_numpy() == pytest.approx(shares, abs=0.015)


def test_a_small_stake_beside_cash_loses_its_share_of_the_simple_loss(pool):
    joint = pool.forecast(BASKET, start="turbulent")
    whole = joint.portfolio({"aapl": 1}).value_at_risk()
    assert joint.portfolio({"aapl": 0.1}).value_at_risk() == pytest.approx(-np.log1p(0.1 * np.expm1(-whole)), rel=0.01)


def test_known_correlations_and_risk_are_recovered_and_a_change_is_followed(closes_of):
    rng = np.random.default_rng(0)
    correlations = np.repeat([-0.5, 0.5, -0.5, 0.6], [700, 600, 600, 200])
    first, other = rng.standard_normal((2, 2100))
    returns = np.column_stack([first, correlations * first + np.sqrt(1 - correlations**2) * other]) * [0.01, 0.02]
    closes = closes_of(returns)
    pool = hf.ScaledPool().fit(closes[:1901])
    assert pool.forecast(closes[:1901]).correlation.iloc[0, 1] == pytest.approx(-0.5, abs=0.15)
    joint = pool.forecast(closes)
    assert joint.correlation.iloc[0, 1] == pytest.approx(0.6, abs=0.15)
    deviation = np.sqrt(0.005**2 + 0.01**2 + 2 * 0.6 * 0.005 * 0.01)
    assert joint.portfolio().value_at_risk(0.95) == pytest.approx(stats.norm.ppf(0.95) * deviation, rel=0.2)


def test_one_asset_that_breaks_is_guarded_and_leaves_the_other_alone(closes_of):
    returns = np.random.default_rng(0).standard_t(5, (1011, 2)) * [0.01, 0.0002]
    returns[1000:, 1] *= 40
    returns[1000, 1] = -0.17
    closes = closes_of(returns)
    joint = hf.ScaledPool().fit(closes[:1001]).forecast(closes)
    risks = [joint.portfolio(weights).value_at_risk() for weights in np.eye(2)]
    ratios = risks / (stats.t.ppf(0.99, 5) * np.array([0.01, 0.008]))
    assert (ratios > 0.6).all()
    assert (ratios < [1.6, 2.5]).all()


def test_each_portfolio_has_a_tail_of_its_own(closes_of):
    returns = np.random.default_rng(0).normal(0, 0.01, (2500, 2))
    returns[1500:2400:20] = -0.025, 0.025
    closes = closes_of(returns)
    joint = hf.ScaledPool().fit(closes[:1500]).forecast(closes)
    hurt, spared = (joint.portfolio(weights).regimes["tail"].item() for weights in ([1, -1], [-1, 1]))
    assert hurt > 0.02 > 0.003 > spared


def test_copies_and_stale_assets_give_sound_forecasts():
    closes = BASKET["ibm"]["Close"]
    stale = BASKET["aapl"]["Close"].where(np.arange(len(closes)) % 3 == 0).ffill()
    basket = {"ibm": closes, "copy": 2 * closes, "stale": stale}
    joint = hf.ScaledPool().fit(basket).forecast(basket)
    assert joint.correlation.loc["ibm", "copy"] > 0.99
    alone = hf.ScaledPool().fit(closes).forecast(closes).value_at_risk()
    assert joint.portfolio([0.5, 0.5, 0]).value_at_risk() == pytest.approx(alone, rel=0.3)
    assert 0 < joint.portfolio([1, -1, 0]).value_at_risk() < 0.1 * alone


def test_no_row_changes_with_later_prices(pool):
    earlier = {name: prices[:-7] for name, prices in BASKET.items()}
    weights = np.array([0.7, 0.5, -0.4])
    for horizon in (1, 3):
        views = pool.outlook(BASKET, 20, horizon), pool.outlook(earlier, 13, horizon)
        longer, shorter = (view.portfolio(weights).distribution(horizon).tail_risk(0.99)[1] for view in views)
        assert longer[:13] == pytest.approx(shorter, rel=1e-12)


def test_the_control_has_no_memory():
    control = hf.ScaledPool.without_regimes().fit(BASKET)
    probabilities = control.outlook(BASKET, 50, 1).chain.probabilities
    assert np.ptp(probabilities, axis=0).max() == 0


def test_a_saved_basket_forecasts_the_same(pool, tmp_path):
    pool.save(tmp_path / "pool.json")
    loaded = hf.load_model(tmp_path / "pool.json")
    for start in (None, "turbulent"):
        wanted, found = (one.forecast(BASKET, 2, start=start).contributions(WEIGHTS) for one in (pool, loaded))
        assert found.equals(wanted)


def test_what_cannot_be_forecast_is_refused(pool):
    with pytest.raises(hf.DataError, match="fitted on aapl, ibm, sp500, but was given one unnamed asset"):
        pool.forecast(BASKET["ibm"])
    with pytest.raises(hf.DataError, match="forecasts one asset"):
        HAR().fit(BASKET)
    with pytest.raises(hf.DataError, match="at least 500 common dates"):
        hf.ScaledPool().fit(dict.fromkeys(range(50), BASKET["ibm"][:200]))
    with pytest.raises(hf.DataError, match="of flat have 0"):
        hf.ScaledPool().fit({"ibm": BASKET["ibm"], "flat": pd.Series(1.0, BASKET["ibm"].index)})
    with pytest.raises(hf.DataError, match="holds nothing"):
        pool.forecast(BASKET).portfolio([0, 0, 0])
    with pytest.raises(ValueError, match="n must be"):
        pool.forecast(BASKET).paths(10**8)
    with pytest.raises(ValueError, match="calm, unsettled, turbulent"):
        pool.forecast(BASKET, start="wild")


def test_names_stay_text():
    basket = {"<i>": BASKET["ibm"], "other": BASKET["aapl"]}
    assert "<i>" not in hf.forecasting.EWMA().fit(basket).forecast(basket)._repr_html_()


def test_a_scenario_has_the_risk_of_the_days_that_got_its_name():
    prices = hf.sample_prices("sp500")[-2521:]
    pool, labels = hf.ScaledPool().fit(prices), hf.MarketRegimes().fit(prices).labels(prices)
    following = hf.log_returns(prices).shift(-1).groupby(labels, observed=True).std()
    for name, deviation in following.items():
        assert pool.forecast(prices, start=name).volatility == pytest.approx(deviation, rel=0.2)
    steps = pool.forecast(prices, 250, start="turbulent").paths(2000).diff().std(axis=1)
    assert steps[2] == pytest.approx(following["turbulent"], rel=0.2)
    assert steps[200:].mean() < 0.9 * steps[2]


def test_a_baskets_scenarios_do_not_depend_on_today(pool):
    calm, turbulent = (pool.forecast(BASKET, start=name) for name in ("calm", "turbulent"))
    assert (turbulent.volatility > 1.5 * calm.volatility).all()
    assert turbulent.correlation.iloc[0, 1] > calm.correlation.iloc[0, 1]
    crisis = {name: prices[:"2008-10-15"] for name, prices in BASKET.items()}
    assert pool.forecast(crisis, start="calm").volatility.to_numpy() == pytest.approx(calm.volatility, rel=0.1)


def test_a_regime_that_training_never_showed_is_refused(closes_of):
    closes = closes_of(np.random.default_rng(0).uniform(-0.01, 0.01, 1000))
    with pytest.raises(hf.DataError, match="next to no turbulent bars"):
        hf.ScaledPool().fit(closes).forecast(closes, start="turbulent")


@pytest.mark.parametrize(("n_bars", "n_assets"), [(36, 1), (36, 3), (60, 3), (90, 2), (140, 3), (200, 20)])
def test_a_short_history_gets_the_members_that_it_can_carry(closes_of, n_bars, n_assets):
    basket = dict(closes_of(np.random.default_rng(0).normal(0, 0.01, (n_bars, n_assets))).items())
    portfolio = hf.ScaledPool().fit(basket).forecast(basket).portfolio()
    assert portfolio.volatility == pytest.approx(0.01 / np.sqrt(n_assets), rel=0.5)


@pytest.mark.parametrize(("seed", "n_assets", "slack"), [(1, 2, 0.02), (2, 2, 0.02), (3, 2, 0.2), (4, 12, 0.02)])
def test_a_hedge_that_fails_is_guarded(closes_of, seed, n_assets, slack):
    returns = np.random.default_rng(seed).normal(0, 0.01, (1190, n_assets))
    returns[:1150, 1] = returns[:1150, 0] + slack * returns[:1150, 1]
    basket, weights = as_basket(closes_of(returns)), np.array([1.0, -1] + [0] * (n_assets - 2))
    pool = hf.ScaledPool().fit({name: prices[:1151] for name, prices in basket.items()})
    var = pool.outlook(basket, 41, 1).portfolio(weights).distribution().tail_risk(0.99)[0]
    assert 0.6 < var[10] / (stats.norm.ppf(0.99) * 0.01 * np.sqrt(2)) < 2.5
    assert (returns[1150:] @ weights < -var[:-1]).sum() <= 4
