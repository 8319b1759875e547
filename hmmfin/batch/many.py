"""The same work on every ticker of a universe, resumed from disk where it is already done."""

import os
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from hmmfin.backtesting import backtest
from hmmfin.batch import work
from hmmfin.batch.scan import Scan
from hmmfin.batch.store import Opaque, Store, code_version, fingerprint
from hmmfin.batch.workers import spread
from hmmfin.errors import DataError, warn
from hmmfin.model import RegimeHMM
from hmmfin.prices import read_many, split_tickers
from hmmfin.progress import progress

Folder = str | os.PathLike[str] | None


def backtest_many(
    prices: Any, *, n_jobs: int = -1, folder: Folder = None, reports: bool = False, **options: Any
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
    **options
        As for `backtest`.

    Examples
    --------
    >>> import hmmfin as hf
    >>> scan = hf.backtest_many({"IBM": hf.sample_prices("ibm")[-800:], "NEW": hf.sample_prices()[-50:]}, n_jobs=1)
    >>> list(scan.table.index), list(scan.errors)
    (['IBM'], ['NEW'])
    """
    if reports and folder is None:
        raise ValueError("reports=True needs a folder to write them into.")
    with suppress(DataError):  # Settings are checked before prices, so a wrong one is raised here, and only once.
        backtest(None, **options)
    return _scan(work.run_backtest, prices, options | {"reports": reports}, n_jobs, folder)


def regimes_many(
    prices: Any, model: RegimeHMM | None = None, *, features: Any = None, n_jobs: int = -1, folder: Folder = None
) -> Scan:
    """Today's regime for every ticker, from one fit each: far quicker than `backtest_many`.

    Each model is fitted to the ticker's whole history, so all but the last row of `turbulence` has hindsight in it.

    Parameters
    ----------
    prices, n_jobs, folder
        As for `backtest_many`.
    model : RegimeHMM, optional
        Two states by default, so that "turbulent" means the same for every ticker.
    features : list of str, optional
        What the model observes, from `hmmfin.features.NAMES`; log returns by default.

    Examples
    --------
    >>> import hmmfin as hf
    >>> closes = {name: hf.sample_prices(name)[:"2008-10-31"] for name in ("sp500", "ibm")}
    >>> regimes_many(closes, n_jobs=1).table["regime"].to_dict()
    {'sp500': 'turbulent', 'ibm': 'turbulent'}
    """
    if not isinstance(model, RegimeHMM | None):
        raise TypeError(f"model must be a RegimeHMM, such as RegimeHMM(3); got {model!r}.")
    return _scan(work.find_regimes, prices, {"model": model or RegimeHMM(2), "features": features}, n_jobs, folder)


def _scan(job: work.Job, source: Any, options: dict[str, Any], n_jobs: int, folder: Folder) -> Scan:
    prices = read_many(source) if isinstance(source, str | os.PathLike) else split_tickers(source)
    if not prices:
        raise DataError("There are no tickers to scan.")
    store = None if folder is None else Store(folder)
    keys = _keys(job, prices, options) if store else {}
    outcomes = {ticker: saved for ticker, key in keys.items() if store and (saved := store.load(ticker, key))}
    resumed, waiting = list(outcomes), {ticker: prices[ticker] for ticker in prices if ticker not in outcomes}
    for ticker, outcome in progress(spread(job, waiting, options, n_jobs), "Tickers", len(waiting)):
        if store and outcome.error is None:
            store.save(ticker, keys.get(ticker), outcome)
        outcomes[ticker] = replace(outcome, report=None)
    ran = {ticker: outcomes[ticker] for ticker in prices if outcomes[ticker].error is None}
    scan = Scan(
        table=_table({ticker: outcome.row for ticker, outcome in ran.items()}),
        errors={ticker: error for ticker in prices if (error := outcomes[ticker].error) is not None},
        turbulence=pd.DataFrame({ticker: outcome.turbulence for ticker, outcome in ran.items()}).sort_index(),
        findings={ticker: outcome.findings for ticker, outcome in ran.items() if outcome.findings},
        reports={ticker: store.report_path(ticker) for ticker in ran if store and options.get("reports")},
        resumed=resumed,
        settings={name: value for name, value in options.items() if name != "reports"},
        real_time=job is work.run_backtest,
    )
    if scan.findings:
        ticker, (first, *_) = next(iter(scan.findings.items()))
        count = f"{len(scan.findings):,} of {len(prices):,} tickers have doubtful prices, listed under findings"
        warn(f"{count}. {ticker}: {first}")
    return scan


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
    return table.assign(**{name: pd.to_datetime(table[name], format="ISO8601") for name in ("since", "as_of") if rows})
