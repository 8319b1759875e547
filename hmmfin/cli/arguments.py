"""From the options given to the arguments of `backtest` and `status`. All the commands share this, so they agree."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from hmmfin.errors import DataError

if TYPE_CHECKING:
    from hmmfin.model import RegimeHMM

Given = dict[str, Any]
_PLAIN = ("states", "features", "emission")
_AS_THEY_ARE = (
    *("features", "min_train", "window", "refit_every", "bars_per_year"),
    *("strategy", "cost_bps", "delay", "weights", "levels"),
)


def check(given: Given) -> None:
    """Refuse options that contradict each other, before any work."""
    fitting = [name for name in (*_PLAIN, "kind", "seed", "max_states", "lags") if given.get(name) is not None]
    if given.get("saved") and fitting:
        raise click.UsageError(f"A saved model is used as it is, so --model takes no {_flag(fitting[0])}.")
    if given["kind"] and (plain := [name for name in ("features", "emission") if given[name]]):
        raise click.UsageError(f"--{plain[0]} is for a plain HMM, and --kind chooses the other model. Give one.")
    if given["values"] != "levels" and given.get("lags"):
        raise click.UsageError("--lags is for --values levels.")
    if given["interval"] != "1d" and not (given.get("ticker") or given.get("tickers")):
        raise click.UsageError("--interval is for downloads. A file or a sample keeps its own bars.")
    files = given.get("files") or given.get("paths")
    if not files and (given["column"] or given["values"] in ("returns", "percent")):
        raise click.UsageError("--column, and --values returns or percent, say how to read a file. None was given.")
    for_prices = [name for name in (*_AS_THEY_ARE, "kind", "cash", "notional") if given.get(name) is not None]
    if given["values"] == "levels" and for_prices:
        raise click.UsageError(f"{_flag(for_prices[0])} is for prices, not for --values levels.")


def input_files(given: Given) -> list[Path]:
    """Every file that the command reads, and so must not write."""
    inside = [file for path in given.get("paths") or given.get("files", ()) for file in _price_files(path)]
    cash = [given["cash"]] if isinstance(given.get("cash"), Path) else []
    return [*inside, *given.get("saved", ()), *cash]


def _price_files(path: Path) -> list[Path]:
    return [file for file in path.iterdir() if file.suffix != ".html"] if path.is_dir() else [path]


def settings_of(given: Given) -> Given:
    """Only what the user gave, so that every default is the library's."""
    settings = {name: given.get(name) for name in _AS_THEY_ARE} | {"model": _regime_model(given)} | _cash(given)
    return {name: value for name, value in settings.items() if value is not None}


def wants_plain_model(given: Given) -> bool:
    return not given["kind"] and any(given[name] is not None for name in _PLAIN)


def plain_model(given: Given, states: int | Literal["auto"], **more: Any) -> "RegimeHMM":
    """With `states` unless the options name a count."""
    from hmmfin.model import RegimeHMM

    emission = {"emission": given["emission"]} if given["emission"] else {}
    return RegimeHMM(given["states"] or states, **_search(given), **emission, **more)


def only_saved(given: Given) -> Any:
    """The model of --model, for a command that takes one; or None."""
    if len(given["saved"]) > 1:
        raise click.UsageError("This command takes one --model.")
    return next(iter(all_saved(given).values()), None)


def all_saved(given: Given) -> Given:
    """The files of --model, as the arguments `model` and `forecaster`."""
    from hmmfin.backtesting.terms import Model
    from hmmfin.forecasting import Forecaster
    from hmmfin.storage import load_model

    found: Given = {}
    for path in given["saved"]:
        saved = load_model(path)
        role = "forecaster" if isinstance(saved, Forecaster) else "model"
        if role == "model" and not isinstance(saved, Model):
            raise DataError(f"{path} holds a {type(saved).__name__}, which is neither a regime model nor a forecaster.")
        if role in found:
            raise DataError(f"{path} is a second {role}. Give at most one regime model and one forecaster.")
        if (getattr(saved, "values_", None) == "levels") != (given["values"] == "levels"):
            kind = "is not a" if given["values"] == "levels" else "needs --values levels: it is a"
            raise DataError(f"{path} {kind} model of levels.")
        found[role] = saved
    return found


def _regime_model(given: Given) -> Any:
    if wants_plain_model(given):
        return plain_model(given, 2)
    if not given["kind"] and not _search(given):
        return None
    from hmmfin.regimes import MarketRegimes

    kind: Any = given["kind"] or "volatility"
    return MarketRegimes(kind, n_states=given["states"] or "auto", **_search(given))


def _search(given: Given) -> Given:
    settings = {"random_state": given["seed"], "max_states": given["max_states"]}
    return {name: value for name, value in settings.items() if value is not None}


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _cash(given: Given) -> Given:
    cash, unit = given.get("cash"), given.get("cash_unit")
    if isinstance(cash, Path):
        from hmmfin.prices import read_prices

        return {"cash": read_prices(cash, values="levels")["Close"].rename(cash.name), "cash_unit": unit}
    if cash and cash.endswith("%"):
        return {"cash": float(cash[:-1]), "cash_unit": "percent"}
    return {"cash": cash and float(cash), "cash_unit": unit}
