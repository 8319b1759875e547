"""Filling the templates. Jinja escapes all that they are given, and figures go in as inert JSON."""

import functools
import json
from typing import Any

import jinja2
from markupsafe import Markup
from plotly.graph_objects import Figure
from plotly.offline import get_plotlyjs

from hmmfin import __version__
from hmmfin.figures import regime_colours
from hmmfin.report import wording


def render(template: str, **context: Any) -> str:
    """A whole page."""
    page = _environment().get_template(template).render(version=__version__, **context)
    return page.encode(errors="replace").decode()  # A file's name may not be valid Unicode.


def _figure_data(figure: Figure) -> dict[str, Any]:
    return json.loads(figure.to_json())


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hmmfin.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    spellings = ("counted", "date", "number", "percent", "probability", "small_percent")
    environment.filters.update({name: getattr(wording, name) for name in spellings}, figure_data=_figure_data)
    environment.globals.update(
        plotly=Markup(get_plotlyjs()), colours_of=lambda names: dict(zip(names, regime_colours(len(names))))
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment
