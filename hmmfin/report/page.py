"""Filling the templates. Jinja escapes all that they are given, and figures go in as inert JSON."""

import functools
import json
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup
from plotly.graph_objects import Figure
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from hmmfin import __version__
from hmmfin.figures import regime_colours
from hmmfin.report import wording
from hmmfin.spelling import spell_date


def render(template: str, **context: Any) -> str:
    """A whole page."""
    page = _environment().get_template(template).render(version=__version__, packer=_Packer(), **context)
    return page.encode(errors="replace").decode()  # A file's name may not be valid Unicode.


class _Packer:
    """A page's figures as plain data. Most traces run along the same dates, which the page holds once."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[str, ...], int] = {}

    def pack(self, figure: Figure) -> dict[str, Any]:
        data = figure.to_dict()
        for trace in data["data"]:
            if isinstance(trace.get("x"), np.ndarray):  # Numbers have been packed by plotly.
                trace["dates"] = self._numbers.setdefault(tuple(trace.pop("x")), len(self._numbers))
        return json.loads(to_json_plotly(data))

    def dates(self) -> list[tuple[str, ...]]:
        return list(self._numbers)


def _colours_of(regimes: Iterable[str]) -> dict[str, str]:
    return dict(zip(regimes, regime_colours(regimes)))


@functools.cache
def _libraries() -> str:
    return ", ".join(f"{name} {version(name)}" for name in ("numpy", "pandas", "numba", "hmmlearn", "deap", "arch"))


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hmmfin.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    spellings = ("counted", "level", "number", "percent", "price", "probability", "share", "whole")
    environment.filters.update({name: getattr(wording, name) for name in spellings}, date=spell_date)
    environment.globals.update(plotly=Markup(get_plotlyjs()), colours_of=_colours_of, libraries=_libraries)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment
