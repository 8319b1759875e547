"""The same work on every ticker of a universe, resumed from disk where it is already done."""

import os
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from hmmfin.backtesting.questions import terms_of
from hmmfin.backtesting.terms import Model, Settings
from hmmfin.batch import work
from hmmfin.batch.scan import Scan, link
from hmmfin.batch.store import Opaque, Store, code_version, fingerprint
from hmmfin.batch.workers import spread
from hmmfin.errors import DataError, is_repeat, warn
from hmmfin.prices import Basket, read_many, split_tickers
from hmmfin.progress import progress

Location = str | os.PathLike[str]


def backtest_many(
    prices: Basket | Location,
    *,
    n_jobs: int = -1,
    folder: Location | None = None,
    reports: bool = False,
    page: Location | None = None,
    **options: Unpack[Settings],
) -> Scan:
    """Run `backtest` on every ticker. One that fails is listed with its reason, and loses no other.

    Parameters
    ----------
    prices : dict, DataFrame or path
        Prices by ticker; a wide, long or yfinance frame; or a file or folder for `read_many`.
    n_jobs : int
        Worker processes; -1 is one for each core. Inside `joblib.parallel_config(backend="dask")` the cluster works.
    folder : str or path, optional
        Where each ticker is saved as it finishes. A rerun skips those whose prices and settings are unchanged.
    reports : bool
        Whether to write each ticker's report into `folder`.
    page : str or path, optional
        Where you will write the scan's page, for the reports to link back to. Without it they link to one that is
        written beside them, `all_tickers.html`.
    **options
        As for `backtest`. Default windows follow each ticker's own bars.

    Returns
    -------
    Scan

    Examples
    --------
    >>> import hmmfin as hf
    >>> scan = hf.backtest_many({"IBM": hf.sample_prices("ibm")[-800:], "NEW": hf.sample_prices()[-50:]}, n_jobs=1)
    >>> list(scan.table.index), list(scan.errors)
    (['IBM'], ['NEW'])
    """
    if not reports:
        return _scan(work.run_backtest, prices, options, n_jobs, folder)
    if folder is None:
        raise ValueError("reports=True needs a folder to write them into.")
    beside = Path(folder) / "all_tickers.html"
    scan = _scan(work.run_backtest, prices, options, n_jobs, folder, scan_link=link(beside, page or beside))
    if page is None:
        scan.to_html(beside)
    return scan


def regimes_many(
    prices: Basket | Location,
    model: Model | None = None,
    *,
    n_jobs: int = -1,
    folder: Location | None = None,
    **options: Any,
) -> Scan:
    """Run `status` on every ticker: the last row of `backtest_many`, far sooner.

    The scan's earlier dates are as today's model sees them, so all but the last have hindsight in them.

    Parameters
    ----------
    prices, n_jobs, folder
        As for `backtest_many`.
    model : MarketRegimes, RegimeHMM or JumpModel, optional
        `MarketRegimes()` by default.
    **options
        As for `status`.

    Returns
    -------
    Scan

    Examples
    --------
    >>> import hmmfin as hf
    >>> closes = {name: hf.sample_prices(name)[:"2008-10-31"] for name in ("sp500", "ibm")}
    >>> regimes_many(closes, n_jobs=1).table["regime"].to_dict()
    {'sp500': 'turbulent', 'ibm': 'turbulent'}
    """
    return _scan(work.find_regimes, prices, {"model": model, **options}, n_jobs, folder)


def _scan(
    job: work.Job,
    source: Basket | Location,
    settings: Mapping[str, Any],
    n_jobs: int,
    folder: Location | None,
    **extras: str,
) -> Scan:
    """`extras` are for the job alone. With any, it writes reports."""
    if terms_of(settings).given["weights"] is not None:  # A wrong setting is raised once, and blamed on no ticker.
        raise ValueError("A scan takes each ticker alone, so it has no weights. For a portfolio, use backtest.")
    prices: dict[Any, Any] = read_many(source) if isinstance(source, str | os.PathLike) else split_tickers(source)
    if not prices:
        raise DataError("There are no tickers to scan.")
    store, options = None if folder is None else Store(folder), {**settings, **extras}
    keys = _keys(job, prices, options) if store else {}
    outcomes = {ticker: saved for ticker, key in keys.items() if store and (saved := store.load(ticker, key))}
    resumed, waiting = list(outcomes), {ticker: prices[ticker] for ticker in prices if ticker not in outcomes}
    for ticker, outcome in progress(spread(job, waiting, options, n_jobs), "Tickers", len(waiting)):
        if store and outcome.error is None:
            store.save(ticker, keys.get(ticker), outcome)
        outcomes[ticker] = replace(outcome, report=None)
    ran = {ticker: outcomes[ticker] for ticker in prices if outcomes[ticker].error is None}
    dangers = Counter(outcome.danger for outcome in ran.values() if outcome.danger)
    scan = Scan(
        table=_table({ticker: outcome.row for ticker, outcome in ran.items()}),
        errors={ticker: error for ticker in prices if (error := outcomes[ticker].error) is not None},
        labels=_by_date(ran, "regime"),
        turbulence=_by_date(ran, "turbulence"),
        findings={ticker: outcome.findings for ticker, outcome in ran.items() if outcome.findings},
        reports={ticker: store.report_path(ticker) for ticker in ran if store and extras},
        resumed=resumed,
        settings=dict(settings),
        real_time=job is work.run_backtest,
        danger=max(dangers, key=dangers.__getitem__, default="turbulent"),
    )
    if scan.findings:
        ticker, (first, *_) = next(iter(scan.findings.items()))
        count = f"{len(scan.findings):,} of {len(prices):,} tickers have doubtful prices, listed under findings"
        if not is_repeat(message := f"{count}. {ticker}: {first}"):
            warn(message)
    return scan


def _by_date(ran: dict[Hashable, work.Outcome], column: str) -> pd.DataFrame:
    histories = {ticker: outcome.history[column] for ticker, outcome in ran.items() if outcome.history is not None}
    return pd.DataFrame(histories).sort_index()


def _keys(job: work.Job, prices: dict[Any, Any], options: dict[str, Any]) -> dict[Any, str]:
    try:
        settings = fingerprint([code_version(), job.__name__, options])
    except Opaque as error:
        warn(f"Saved results are not reused, since a change in {error} could not be seen.", UserWarning)
        return {}
    frames = {ticker: one for ticker, one in prices.items() if isinstance(one, pd.Series | pd.DataFrame)}
    return {ticker: fingerprint([settings, repr(ticker), one]) for ticker, one in frames.items()}


def _table(rows: dict[Any, dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="ticker", tupleize_cols=False))
    dated = ("since", "as_of", "start") if rows else ()
    return table.assign(**{name: pd.to_datetime(table[name], format="ISO8601") for name in dated})
