"""Fills in SDF and URDF templates."""

from pathlib import Path
from typing import Any

import jinja2


def fill_template(path: Path, **values: Any) -> str:
    """Render the template at `path`. It may import `shapes.xml` from this directory."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([path.parent, Path(__file__).parent]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(path.name).render(values)
