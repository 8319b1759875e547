import numpy as np
import pandas as pd
import pytest

from hmmfin import DataError, DataWarning, log_returns, sample_prices
from hmmfin.prices import as_basket, as_prices, caveats, is_basket, portfolio_prices, portfolio_weights
from hmmfin.spelling import bar_name

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def pair(prices):
    return {"IBM": prices, "SPX": as_prices(sample_prices()).loc["2004":"2006"]}


@pytest.mark.parametrize(
    "join",
    [
        dict,
        lambda parts: pd.DataFrame({name: part["Close"] for name, part in parts.items()}),
        lambda parts: pd.concat(parts, axis=1).swaplevel(axis=1),
        lambda parts: pd.concat(parts, names=["ticker"]).reset_index(),
        lambda parts: {"IBM": parts["IBM"].tz_localize("Asia/Tokyo"), "SPX": parts["SPX"].shift(freq="16h")},
    ],
)
def test_every_form_of_basket_has_the_same_returns(pair, join):
    right = pd.DataFrame({name: np.log(part["Close"]).diff().iloc[1:] for name, part in pair.items()})
    assert is_basket(join(pair))
    pd.testing.assert_frame_equal(log_returns(join(pair)), right, check_freq=False)


def test_one_history_is_a_basket_of_one(prices):
    assert not is_basket(prices) and not is_basket(prices["Close"])
    pd.testing.assert_frame_equal(*as_basket(prices).values(), prices)
    pd.testing.assert_frame_equal(portfolio_prices({"IBM": prices}), prices)


def test_a_weekend_is_merged_into_monday_and_reported():
    days = pd.date_range("2024-01-04", periods=6)  # From Thursday.
    close = np.array([100.0, 101, 104, 99, 102, 103])
    coin = pd.DataFrame({"Open": close - 0.5, "High": close + 1, "Low": close - 1, "Close": close, "Volume": 1.0}, days)
    stock = pd.Series([50.0, 51], days[[1, 4]])
    with pytest.warns(DataWarning, match="first price of stock.*01-04.*01-06, 2024-01-07.*last price of stock.*01-09"):
        merged = as_basket({"coin": coin, "stock": stock})["coin"]
    assert merged.to_numpy().tolist() == [[100.5, 102, 100, 101, 1], [103.5, 105, 98, 102, 3]]
    assert ["last price of stock" in caveat for caveat in caveats({"coin": coin, "stock": stock})] == [True]


def test_later_prices_change_no_earlier_row(pair):
    rng = np.random.default_rng(0)
    holed = {name: part[rng.random(len(part)) > 0.1] for name, part in pair.items()}
    whole = as_basket(holed, check=False)
    for end in ("2004-02-03", "2005-07-12"):
        for name, part in as_basket({name: part[:end] for name, part in holed.items()}, check=False).items():
            pd.testing.assert_frame_equal(part, whole[name][:end])


def test_intraday_bars_match_by_the_instant(prices):
    hours = prices.head(50).set_axis(pd.date_range("2024-01-02", periods=50, freq="h", tz="UTC"))
    returns = log_returns({"A": hours.tz_convert("Asia/Tokyo"), "B": hours})
    assert len(returns) == 49 and returns["A"].equals(returns["B"])
    with pytest.raises(DataError, match=r"A has intraday times without a time zone.*UTC"):
        as_basket({"A": hours.tz_localize(None), "B": hours})


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda prices: {}, "1 to 50"),
        (lambda prices: dict.fromkeys(range(51), prices), "1 to 50"),
        (lambda prices: {"A": prices[:"2004"], "B": prices["2005":]}, "no date in common"),
        (lambda prices: {"A": prices, "B": prices.resample("MS").last()}, "B are 1 month apart, and those of A 1 day"),
        (lambda prices: {"A": prices, "B": -prices}, "B: The close is zero or negative"),
    ],
)
def test_an_unusable_basket_names_the_cause(prices, make, cause):
    with pytest.raises(DataError, match=cause):
        as_basket(make(prices))


def test_a_portfolio_earns_its_weighted_simple_returns(pair):
    right = np.log1p(0.7 * pair["IBM"]["Close"].pct_change() - 0.2 * pair["SPX"]["Close"].pct_change()).iloc[1:]
    np.testing.assert_allclose(log_returns(portfolio_prices(pair, {"SPX": -0.2, "IBM": 0.7})), right, atol=1e-12)
    assert portfolio_weights(None, pair).tolist() == [0.5, 0.5]
    with pytest.raises(DataError, match="loses everything on 2024-01-03"):
        portfolio_prices(pd.Series([10, 7], pd.date_range("2024-01-02", periods=2)), [4])


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ({"C": 1}, "names C"),
        ([60, 40], "0.6 for 60%"),
        ([1], "each of the 2"),
        ({"A": np.nan}, "finite"),
        ("x", "each"),
    ],
)
def test_bad_weights_name_the_cause(weights, cause):
    with pytest.raises(DataError, match=cause):
        portfolio_weights(weights, "AB")


@pytest.mark.parametrize(("share", "second_bar"), [(0.5, [101, 105, 98, 102]), (-1, [98, 104, 90, 96])])
def test_one_asset_beside_cash_keeps_its_ranges(share, second_bar):
    days = pd.date_range("2024-01-02", periods=2)
    bars = pd.DataFrame([[50.0, 50, 50, 50], [51, 55, 48, 52]], days, ["Open", "High", "Low", "Close"])
    found = portfolio_prices({"held": bars, "other": bars["Close"]}, {"held": share})
    pd.testing.assert_frame_equal(found, pd.DataFrame([[100.0] * 4, second_bar], days, bars.columns))


def test_two_bars_a_session_are_as_long_as_the_step_within_it():
    hours = pd.date_range("2024-01-01 09:30", "2024-03-01", freq="4h")
    whole = hours[(hours.day_of_week < 5) & hours.hour.isin([9, 13])]
    short_day = whole.drop(pd.Timestamp("2024-02-01 13:30"))
    basket = {name: pd.Series(100.0, dates) for name, dates in {"whole": whole, "short": short_day}.items()}
    assert as_basket(basket, check=False)["whole"].index.equals(short_day)
    assert {bar_name(dates) for dates in (whole, whole[1:], short_day)} == {"4-hour bar"}
