"""The default forecaster on what its training window never showed."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hmmfin as hf
from hmmfin.forecasting.scale import Scale
from hmmfin.forecasting.sizes import Bars
from hmmfin.prices import as_prices

pytestmark = pytest.mark.filterwarnings("ignore::hmmfin.DataWarning")
QUIET, TRUE_QUANTILE = 1150, stats.t.ppf(0.99, 5)


def daily_var(pool, prices, n_dates):
    return pool.outlook(as_prices(prices), n_dates, 1).distribution().tail_risk(0.99)[0]


def bars_of(scales, rng):
    """Whole bars of a random walk whose daily move is Student-t with these scales."""
    mixing = np.sqrt(5 / rng.chisquare(5, len(scales)))
    steps = rng.standard_normal((len(scales), 50)) * (scales * mixing)[:, None] / np.sqrt(50)
    path = 100 * np.exp(steps.cumsum().reshape(steps.shape))
    fields = {"Open": path[:, 0], "High": path.max(axis=1), "Low": path.min(axis=1), "Close": path[:, -1]}
    return pd.DataFrame(fields, pd.bdate_range("2010", periods=len(scales)))


@pytest.mark.parametrize("quiet", [0.0005, 0.0001])
@pytest.mark.parametrize("seed", range(3))
def test_a_peg_that_breaks(closes_of, quiet, seed):
    rng = np.random.default_rng(seed)
    returns = np.concatenate([quiet * rng.standard_t(5, QUIET), [-0.17], 0.008 * rng.standard_t(5, 40)])
    closes, truth = closes_of(returns), 0.008 * TRUE_QUANTILE
    saved = daily_var(hf.ScaledPool().fit(closes[: QUIET + 1]), closes, 41)
    refitted = hf.ScaledPool().fit(closes[:-30]).forecast(closes[:-30]).value_at_risk()
    assert saved[0] > 0.02
    assert 0.6 * truth < saved[10] < 2.5 * truth
    assert 0.6 * truth < refitted < 2.5 * truth
    assert (returns[-40:] < -saved[:-1]).sum() <= 4


def test_constant_volatility_that_triples(closes_of):
    shares = []
    for seed in range(9):
        returns = np.random.default_rng(seed).standard_t(5, QUIET + 10) * np.repeat([0.005, 0.015], [QUIET, 10])
        closes = closes_of(returns)
        shares.append(hf.ScaledPool().fit(closes[:-10]).forecast(closes).value_at_risk() / (0.015 * TRUE_QUANTILE))
    assert 0.65 < np.median(shares) < 1.2


def test_a_scale_fitted_to_noise_still_follows_the_sizes(closes_of):
    closes = closes_of(np.random.default_rng(0).normal(0, 0.01, 2500))
    assert Scale.fit(Bars.of(as_prices(closes))).coefficients[1:6].sum() > 0.89


@pytest.mark.parametrize("seed", range(30))
def test_the_var_is_within_a_factor_of_the_truth_through_a_break_and_a_bad_cell(seed):
    """From the tenth bar after a break it is 0.25 to 5 times the truth, and its median is 0.5 to 3 times."""
    rng = np.random.default_rng(seed)
    n_quiet, noisy = rng.integers(300, 1500), 10 ** rng.uniform(-2.3, -1.7)
    prices = bars_of(np.repeat([noisy / 10 ** rng.uniform(0.5, 2), noisy], [n_quiet, 41]), rng)
    prices.iloc[n_quiet:] *= np.exp(rng.choice([-1, 1]) * rng.uniform(0, 20) * noisy)
    # Nobody can tell a bad close from a second break until the bar after it, so that close alone is not judged.
    row, column = len(prices) - rng.choice([rng.integers(1, 41), rng.integers(41, n_quiet)]), rng.integers(4)
    prices.iloc[row, column] *= rng.choice([0.1, 0.9, 0.97, 1.03, 1.1, 10])
    for stop in (n_quiet, len(prices) - 30):
        ratios = daily_var(hf.ScaledPool().fit(prices[:stop]), prices, 31) / (noisy * TRUE_QUANTILE)
        ratios = ratios[(np.arange(len(prices))[-31:] != row) | (column != 3)]
        assert 1 / 4 < ratios.min() <= ratios.max() < 5
        assert 1 / 2 < np.median(ratios) < 3


@pytest.mark.parametrize(("field", "factor"), [("Low", 0.1), ("Low", 0.95), ("Low", 0.98), ("High", 1.03)])
def test_one_wrong_high_or_low_moves_the_var_little(field, factor):
    prices = as_prices(hf.sample_prices("sp500"))[:"2017-06-30"][-1000:]
    pool, wrong = hf.ScaledPool().fit(prices), prices.copy()
    wrong.loc[wrong.index[-1], field] *= factor
    assert pool.forecast(wrong).value_at_risk() < 1.5 * pool.forecast(prices).value_at_risk()


@pytest.mark.parametrize(("name", "date"), [("ibm", "2005-04-15"), ("aapl", "2012-04-25")])
def test_a_wrong_low_on_the_bar_of_a_large_move_adds_under_half_to_the_var(name, date):
    prices = as_prices(hf.sample_prices(name)[:date][-900:])
    pool, wrong = hf.ScaledPool().fit(prices[:-1]), prices.copy()
    wrong.loc[date, "Low"] *= 0.8
    assert pool.forecast(wrong).value_at_risk() < 1.5 * pool.forecast(prices).value_at_risk()


def test_a_real_wide_bar_still_counts():
    prices = as_prices(hf.sample_prices("sp500"))[:"2010-05-06"]
    pool, narrow = hf.ScaledPool().fit(prices[-2521:-1]), prices.copy()
    narrow.loc["2010-05-06", "Low"] = narrow.loc["2010-05-06", "Close"]
    assert pool.forecast(prices).value_at_risk() > 1.1 * pool.forecast(narrow).value_at_risk()


def test_ranges_that_the_closes_do_not_bear_out_are_ignored():
    rng = np.random.default_rng(0)
    prices = bars_of(np.full(1500, 0.001), rng)
    padding = np.where(np.arange(1500) % 500 < 250, 0.004, 0) * rng.exponential(1, 1500)
    padded = prices.assign(High=prices["High"] * (1 + padding), Low=prices["Low"] * (1 - padding))
    found = hf.walk_forward(padded, min_train=500, refit_every=250)["log_score"].mean()
    assert found > hf.walk_forward(prices["Close"], min_train=500, refit_every=250)["log_score"].mean() - 0.01


def test_the_yuan_is_forecast_as_well_as_from_its_closes(reference_data):
    prices = hf.read_prices(reference_data / "market" / "usdcny.csv")[-2771:]
    whole, closes = (hf.walk_forward(one, min_train=2520) for one in (prices, prices["Close"]))
    assert whole["log_score"].mean() > closes["log_score"].mean() - 0.02
    assert (whole["observed"] < -whole["var_99"]).mean() < 0.025
    risk = hf.ScaledPool().fit(prices[-2521:]).forecast(prices, 10).to_frame()["var_99"]
    assert 2.5 < risk[10] / risk[1] < 5


def week_of_hours(n_weeks):
    """In UTC, so that summer time moves the last bar of the week."""
    hours = pd.date_range("2021-01-03 17:00", periods=168 * n_weeks, freq="h", tz="America/New_York")
    since_sunday = (hours.day_of_week + 1) % 7 * 24 + hours.hour
    return hours[(since_sunday >= 17) & (since_sunday < 5 * 24 + 17)].tz_convert("UTC")


def sessions_of_five_minutes(n_days):
    days, times = pd.bdate_range("2021", periods=n_days), pd.timedelta_range("09:35:00", "16:00:00", freq="5min")
    return pd.DatetimeIndex(np.add.outer(days.to_numpy(), times.to_numpy()).ravel())


@pytest.mark.parametrize(("dates", "gap"), [(week_of_hours(70), 4), (sessions_of_five_minutes(110), 8)])
def test_the_first_bar_after_a_closure_gets_its_own_volatility(closes_of, dates, gap):
    reopens = np.diff(dates.tz_localize(None)) > pd.Timedelta("2h")
    scales = 0.001 * np.where(reopens, gap, 1)
    closes = closes_of(scales * np.random.default_rng(0).standard_t(5, len(scales)), dates)
    var = hf.walk_forward(closes, min_train=1500, refit_every=1000)["var_99"].to_numpy()
    true_chances = stats.t.cdf(-var / scales[1500:], 5)
    assert 0.002 < true_chances[reopens[1500:]].mean() < 0.03
    assert 0.007 < true_chances[~reopens[1500:]].mean() < 0.013

    row = np.flatnonzero(reopens)[-2]
    variances = hf.ScaledPool().fit(closes[-2521:]).forecast(closes[: row - 1], 4).to_frame()["volatility"] ** 2
    assert variances.diff().idxmax() == 3


def test_both_bars_of_a_two_bar_session_are_calibrated_in_spite_of_half_days(closes_of):
    days, times = pd.bdate_range("2010", periods=2000), pd.to_timedelta(["12h", "16h"])
    dates = pd.DatetimeIndex(np.add.outer(days.to_numpy(), times.to_numpy()).ravel()).delete(np.s_[101::200])
    opens = dates.hour[1:] == 12
    scales = np.where(opens, 0.012, 0.005)
    closes = closes_of(scales * np.random.default_rng(0).standard_t(5, len(scales)), dates)
    var = hf.walk_forward(closes, min_train=2500, refit_every=500)["var_99"].to_numpy()
    true_chances = pd.Series(stats.t.cdf(-var / scales[2500:], 5)).groupby(opens[2500:]).mean()
    assert true_chances.between(0.006, 0.013).all()


@pytest.mark.parametrize("whole_bars", [False, True])
def test_a_years_ordinary_move_across_a_gap_is_not_taken_for_a_days(whole_bars):
    bars = bars_of(np.full(1500, 0.01), np.random.default_rng(0))
    before = bars[:1200] if whole_bars else bars["Close"][:1200]
    pool = hf.ScaledPool().fit(before)

    def var_after(move):
        last = before[-1:].shift(365, "D") * np.exp(move)
        return pool.forecast(pd.concat([before, last])).value_at_risk(0.99) / (0.01 * TRUE_QUANTILE)

    assert 0.7 < var_after(0.2) < 1.3  # a year's deviation
    assert 1 < var_after(-0.2) < 2.5  # a fall errs on the safe side
    assert var_after(-0.6) > 1.5 * var_after(-0.2)


def test_the_tail_widens_after_too_many_breaches_and_the_mean_stays(closes_of):
    rng = np.random.default_rng(0)
    returns = rng.normal(0, 0.01, 3000)
    pool, crashing = hf.ScaledPool().fit(closes_of(returns[:2000])), returns.copy()
    crashing[2000:2800:25] = -0.035
    usual, widened = (pool.forecast(closes_of(one)) for one in (returns, crashing))
    assert widened.value_at_risk() / -widened.quantile(0.25) > 1.15 * usual.value_at_risk() / -usual.quantile(0.25)
    assert widened.mean == pytest.approx(usual.mean, abs=1e-4)
    grid = np.linspace(-1, -widened.value_at_risk(), 4001)
    density = widened.pdf(grid)
    assert np.trapezoid(density, grid) == pytest.approx(0.01, rel=1e-3)
    assert np.trapezoid(-grid * density, grid) / 0.01 == pytest.approx(widened.expected_shortfall(), rel=1e-3)


def test_the_sample_passes_kupiecs_test():
    scores = hf.backtesting.score_forecasts(hf.walk_forward(hf.sample_prices("sp500"))).iloc[0]
    assert min(scores["kupiec_p_99"], scores["kupiec_p_95"]) > 0.05
