"""Several assets on common dates, and the portfolio that holds them."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from hmmfin.errors import DataError, held_warnings
from hmmfin.prices.bars import DAY, sound_bars
from hmmfin.prices.boundary import Basket, Prices, histories_of, split_tickers, usable_prices
from hmmfin.prices.calendars import spell_clock, trading_days
from hmmfin.prices.checks import Finding, listing, on_dates, sentences, warn_of
from hmmfin.spelling import spell_date, spell_length, usual_step

Assets: TypeAlias = dict[Hashable, pd.DataFrame]
Weights: TypeAlias = Mapping[Any, float] | pd.Series | Sequence[float] | np.ndarray

MAX_ASSETS = 50
MAX_LEVERAGE = 10
_MOVES_AN_ANSWER = ("suspect move", "interpolated", "stray high or low", "gap", "halted", "ends early")


def is_basket(prices: object) -> bool:
    """Tell a basket from one history.

    Parameters
    ----------
    prices : object
        Anything given as prices.

    Returns
    -------
    bool
        True for any dict, and for a wide, long or yfinance frame of two tickers or more.
    """
    return isinstance(prices, Mapping) or (isinstance(prices, pd.DataFrame) and len(histories_of(prices)[0]) > 1)


def as_basket(basket: Basket | Prices, *, check: bool = True) -> Assets:
    """Check each asset's prices, and keep the dates on which all of them have a close.

    Daily bars match by their date on their own clock, and shorter ones by the instant. Longer ones also match if they
    are dated up to three days apart in one week or month, but weeks must share their usual weekday. No price is filled
    in: a bar that follows dates left out spans them, with their highest high and lowest low.

    Parameters
    ----------
    basket : dict or DataFrame
        Up to 50 assets, as for `split_tickers`. One history is a basket of one.
    check : bool
        Whether to raise the assets' findings, and the dates left out, as one `DataWarning`.

    Returns
    -------
    dict
        Each asset's prices as `as_prices` returns them, in the order given, on one index.

    Examples
    --------
    >>> wide = pd.DataFrame({"A": [10, 11, 12], "B": [20, None, 21]}, pd.date_range("2024-01-02", periods=3))
    >>> as_basket(wide, check=False)["A"]["Close"].tolist()
    [10.0, 12.0]
    """
    assets, findings = _aligned(basket, check)
    if check:
        warn_of(findings)
    return assets


def caveats(prices: Basket | Prices) -> list[str]:
    """The findings that can move an answer: jumps like splits, bad ticks, stray highs and lows, gaps and a halt.

    Parameters
    ----------
    prices : DataFrame, Series or dict
        One history or a basket, as given: what `as_prices` has mended can no longer be found.

    Returns
    -------
    list of str
        Sentences, latest first, at most four of a kind. A basket's name the asset, and one that ends early.
    """
    with held_warnings():
        findings = [finding for finding in _aligned(prices, True)[1] if finding.kind in _MOVES_AN_ANSWER]
    return sentences(sorted(findings, key=lambda finding: finding.last.tz_localize(None), reverse=True))


def _aligned(basket: Basket | Prices, check: bool) -> tuple[Assets, list[Finding]]:
    given = split_tickers(basket)
    if not 0 < len(given) <= MAX_ASSETS:
        raise DataError(
            f"A basket holds 1 to {MAX_ASSETS} assets, not {len(given)}. backtest_many takes any number, one by one."
        )
    if len(given) == 1:
        ((name, prices),) = given.items()
        usable, findings = usable_prices(prices, check)
        return {name: usable}, findings
    assets, findings = {}, []
    for name, prices in given.items():
        try:
            assets[name], own = usable_prices(prices, check)
        except DataError as error:
            raise DataError(f"{name}: {error}") from None
        findings += [finding.of_asset(name) for finding in own]
    assets = _on_one_calendar(assets)
    common = reduce(pd.Index.intersection, (prices.index for prices in assets.values()))
    if common.empty:
        spans = (f"{name} {spell_date(one.index[0])} to {spell_date(one.index[-1])}" for name, one in assets.items())
        raise DataError(f"The assets have no date in common: {', '.join(spans)}.")
    findings += _left_out(assets, common)
    return {name: _merged(prices, common) for name, prices in assets.items()}, findings


def _on_one_calendar(assets: Assets) -> Assets:
    """Restamp the assets so that equal stamps mean the same bar. Those on one clock keep their own."""
    indices = {name: prices.index for name, prices in assets.items()}
    days = {name: trading_days(index) for name, index in indices.items()}
    daily = all(dates is not None for dates in days.values())
    steps = pd.Series([usual_step(index) for index in indices.values()], list(indices))
    # Three days of a short daily history may be a weekend.
    if steps.max() > (3.5 if daily else 1.5) * steps.min():
        raise DataError(
            f"The bars of {steps.idxmax()} are {spell_length(steps.max())} apart, and those of {steps.idxmin()} "
            f"{spell_length(steps.min())}. Resample the assets to one length of bar."
        )
    zones = {str(index.tz): name for name, index in indices.items()}
    if daily:
        moved = _at_latest_stamps(days, steps.min()) if stamp_slack(steps.min()) else {}
        if not moved and len(zones) == 1 and _same_times_of_day(indices.values()):
            return assets
        return {name: prices.set_axis(moved.get(name, days[name])) for name, prices in assets.items()}
    if len(zones) == 1:
        return assets
    if "None" in zones:
        clocks = ", and ".join(f"{name} has {spell_clock(indices[name])}" for name in zones.values())
        raise DataError(f"The clocks differ: {clocks}. Give each a time zone, with tz_localize.")
    return {name: prices.tz_convert("UTC") for name, prices in assets.items()}


def stamp_slack(step: pd.Timedelta) -> pd.Timedelta:
    """How far apart two dates of one bar may be: a month ends on its last day, or on its last trading day."""
    return 3 * DAY if step > 5 * DAY else 0 * DAY


def _at_latest_stamps(days: dict[Hashable, pd.DatetimeIndex], step: pd.Timedelta) -> dict[Hashable, pd.DatetimeIndex]:
    """The dates of those assets that stamp some week or month a little before another asset does, moved up to it."""
    period = "W" if step < 20 * DAY else "M"
    if period == "W" and not _keep_one_weekday(days):
        return {}
    every = reduce(pd.Index.union, days.values()).to_series()
    latest = every.groupby(every.index.to_period(period)).transform("max")
    stamps = latest.where(latest - every <= stamp_slack(step), every)
    moved = {}
    for name, own in days.items():
        followed = own.to_period(period).duplicated(keep="last")  # Of two rows in one period, the last is the bar.
        new = pd.DatetimeIndex(stamps[own].mask(followed, own.to_series()), name=own.name)
        if not new.equals(own):
            moved[name] = new
    return moved


def _keep_one_weekday(days: dict[Hashable, pd.DatetimeIndex]) -> bool:
    """Whether these are weeks rather than thin trading.

    Only a holiday may move a week's date, since a Sunday ends the week for some vendors and starts it for others.
    """
    shares = {name: own.day_name().value_counts(normalize=True) for name, own in days.items()}
    weekdays = {share.idxmax(): name for name, share in shares.items() if share.max() > 0.5}
    if len(weekdays) > 1:
        dated = ", and ".join(f"those of {name} on {weekday}s" for weekday, name in weekdays.items())
        raise DataError(
            f"The weeks are dated differently: {dated}. If they are the same weeks, shift them to the same dates. "
            "Otherwise resample daily prices."
        )
    return all(share.max() > 0.5 for share in shares.values())


def _same_times_of_day(indices: Iterable[pd.DatetimeIndex]) -> bool:
    """Whether no date is stamped with two different times."""
    return reduce(pd.Index.union, indices).normalize().is_unique


def _left_out(assets: Assets, common: pd.DatetimeIndex) -> Iterable[Finding]:
    every = reduce(pd.Index.union, (prices.index for prices in assets.values()))
    dropped = every.difference(common)
    youngest = max(assets, key=lambda name: assets[name].index[0])
    shortest = min(assets, key=lambda name: assets[name].index[-1])
    early, late = dropped < assets[youngest].index[0], dropped > assets[shortest].index[-1]
    message = f"Dates before the first price of {youngest} are left out of the basket: {{dates}}."
    yield from on_dates("dates left out", dropped[early], message)
    message = "Dates on which some assets have no price are left out of the basket, and one bar spans them: {dates}."
    yield from on_dates("dates left out", dropped[~early & ~late], message)
    message = f"Dates after the last price of {shortest} are left out of the basket: {{dates}}."
    yield from on_dates("ends early", dropped[late], message)


def _merged(prices: pd.DataFrame, common: pd.DatetimeIndex) -> pd.DataFrame:
    """The bars on the common dates, each merged with those that were left out just before it."""
    last = prices.index.get_indexer(common)
    first = np.append(last[0], last[:-1] + 1)
    merged = prices.iloc[last].set_axis(common)
    if (spanning := first < last).any():
        # A range is known only if every part of it is. A bar with a single trade hides nothing.
        flat = prices.reindex(columns=["High", "Low"]).eq(prices["Close"], axis=0).all(axis=1)
        known = sound_bars(prices) | flat
        joins = {"High": np.maximum, "Low": np.minimum, "Volume": np.add}
        for name in prices.columns.drop("Close"):
            column = (prices[name] if name == "Volume" else prices[name].where(known)).to_numpy()[: last[-1] + 1]
            joined = column[first] if name == "Open" else joins[name].reduceat(column, first)
            merged[name] = np.where(spanning, joined, merged[name])
    return merged


def portfolio_weights(weights: Weights | None, assets: Iterable[Hashable]) -> pd.Series:
    """Check a portfolio's shares of wealth.

    Parameters
    ----------
    weights : dict, Series, sequence or None
        Decimal shares by asset, or in the assets' order; equal by default. An asset that is not named gets none, a
        negative share is a short position, and what they leave of 1 is cash.
    assets : iterable
        The assets' names, or a basket as `as_basket` returns it.

    Returns
    -------
    Series
        A float for each asset, in their order.

    Examples
    --------
    >>> portfolio_weights({"TLT": 0.4, "SPY": 0.6}, ["SPY", "TLT", "GLD"]).to_dict()
    {'SPY': 0.6, 'TLT': 0.4, 'GLD': 0.0}
    """
    names = list(assets)
    if weights is None:
        weights = np.full(len(names), 1 / len(names))
    elif isinstance(weights, Mapping | pd.Series):
        # A frame's column names become text, so 600519 and "600519" are one asset.
        by_name, spelt = {str(name): share for name, share in weights.items()}, list(map(str, names))
        if unknown := [name for name in by_name if name not in spelt]:
            raise DataError(f"weights names {', '.join(unknown)}, but the assets are {', '.join(spelt)}.")
        if len(by_name) < len(weights):
            raise DataError("weights names an asset twice.")
        weights = [by_name.get(name, 0.0) for name in spelt]
    try:
        shares = np.asarray(weights, dtype=float)
    except (TypeError, ValueError):
        shares = np.array(np.nan)
    if shares.shape != (len(names),) or not np.isfinite(shares).all():
        raise DataError(f"weights must hold one finite number for each of the {len(names)} assets, not {weights!r}.")
    if (gross := np.abs(shares).sum()) > MAX_LEVERAGE:
        raise DataError(f"weights are shares of wealth, such as 0.6 for 60%, but their sizes add up to {gross:g}.")
    return pd.Series(shares, pd.Index(names, tupleize_cols=False), name="weight")


def portfolio_prices(basket: Basket | Prices, weights: Weights | None = None) -> pd.DataFrame:
    """The prices of a portfolio that goes back to its weights at every close, without costs.

    Parameters
    ----------
    basket : dict or DataFrame
        As for `as_basket`, which is the one to warn of doubtful prices.
    weights : dict, Series or sequence, optional
        As for `portfolio_weights`.

    Returns
    -------
    DataFrame
        A `Close` that starts at 100. There is no high or low, since the assets reach theirs at different times;
        but a portfolio of one asset and cash has them, and one that is all in one asset has that asset's bars.

    Examples
    --------
    >>> wide = pd.DataFrame({"A": [10, 11], "B": [20, 19]}, pd.date_range("2024-01-02", periods=2))
    >>> portfolio_prices(wide, {"A": 0.6, "B": 0.4})["Close"].round(6).tolist()
    [100.0, 104.0]
    """
    assets = as_basket(basket, check=False)
    shares = portfolio_weights(weights, assets)
    if not shares.any():
        raise DataError("Every weight is zero, so the portfolio holds nothing.")
    if shares[shares != 0].tolist() == [1]:
        return assets[shares.idxmax()]
    closes = np.column_stack([prices["Close"] for prices in assets.values()])
    dates = next(iter(assets.values())).index
    growth = 1 + (closes[1:] / closes[:-1] - 1) @ shares.to_numpy()
    if (ruined := growth <= 0).any():
        raise DataError(f"With these weights the portfolio loses everything on {listing(dates[1:][ruined])}.")
    worth = pd.DataFrame({"Close": 100 * np.append(1, np.cumprod(growth))}, dates)
    if len(held := shares[shares != 0]) > 1:
        return worth
    return _worth_within_bars(worth["Close"], assets[held.index[0]], held.iloc[0]).join(worth)


def _worth_within_bars(worth: pd.Series, asset: pd.DataFrame, share: float) -> pd.DataFrame:
    """The open, high and low of a portfolio with this share in one asset, and this worth at each close."""
    before = np.maximum(np.arange(len(worth)) - 1, 0)
    opposites = {"High": "Low", "Low": "High"} if share < 0 else {}
    fields = asset.rename(columns=opposites).filter(["Open", "High", "Low"])
    moves = fields.div(asset["Close"].to_numpy()[before], axis=0) - 1
    return (1 + share * moves).mul(worth.to_numpy()[before], axis=0)
