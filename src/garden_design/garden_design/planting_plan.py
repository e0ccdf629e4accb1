"""Renders the planting plan: one printable page per sowing day."""

import datetime
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from garden_core.bed import Bed
from garden_design.drawing import draw_bed
from garden_design.timing import get_sow_days

MAX_MAPS = 60


def render_planting_plan(bed: Bed, start_date: datetime.date | None = None) -> str:
    """Return a self-contained HTML document. `start_date` overrides the bed's date of day 0."""
    if start_date:
        bed = bed.changed(start_date=start_date)
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    template = jinja2.Environment(loader=loader, autoescape=True).get_template("plan.html")
    return template.render(bed=bed, sowings=list(_generate_sowing_pages(bed)))


def _generate_sowing_pages(bed: Bed) -> Iterator[dict[str, Any]]:
    days = get_sow_days(bed)
    maturation = bed.get_trait_array("maturation_days")
    for page_index, day in enumerate(np.unique(days[days >= 0]).tolist()):
        svg = (
            draw_bed(bed, "svg", day, Date=None, Creator=None).decode()
            if page_index < MAX_MAPS
            else ""
        )
        rows = [
            {
                "number": index + 1,
                "plant": plant,
                "mature": _format_day(bed, day + int(maturation[index])),
            }
            for index, plant in enumerate(bed.plants)
            if plant.sow_day == day
        ]
        yield {"when": _format_day(bed, day), "map": svg[svg.find("<svg") :], "rows": rows}


def _format_day(bed: Bed, day: int) -> str:
    if bed.start_date is None:
        return f"day {day}"
    return f"{bed.start_date + datetime.timedelta(day):%a %d %b %Y} (day {day})"
