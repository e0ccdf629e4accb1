"""Renders the Jinja templates."""

from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

STATIC_DIRECTORY = Path(__file__).with_name("static")
PLOTLY_JS = files("plotly") / "package_data" / "plotly.min.js"

_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}


def render_page(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(values)


def render_panel(template: str, macro: str, *arguments: Any) -> str:
    """Render a macro. The page's script inserts the HTML into the element with the panel's id."""
    return getattr(_templates.get_template(template).module, macro)(*arguments).strip()
