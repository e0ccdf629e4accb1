"""Finds the site of each row of a table that holds several trials."""

import re

from garden_core.errors import InputError, format_unknown_name_error
from garden_core.tables import Table

SITE_COLUMNS = ("site", "location", "location_name", "loc", "environment", "env", "county")
# Each of these also tells two trials apart.
TRIAL_COLUMNS = (("year", "study_year"), ("trial", "trial_name", "study_name", "expt"))
# Field Book's `location` column holds the position of the person who took the reading.
_COORDINATE_PAIR = re.compile(r"-?\d+[.,]\d+\s*[;, ]\s*-?\d+[.,]\d+")


def read_site_names(table: Table, site_column: str | None) -> list[str] | None:
    """Return each row's site, or None if `table` has no column of sites.

    Without `site_column`, a site's name includes its year and trial where those vary.
    """
    if site_column:
        return table.texts(site_column) if table.has_column(site_column) else None
    parts = []
    for names in (SITE_COLUMNS, *TRIAL_COLUMNS):
        texts = table.texts(names, optional=True) if table.has_column(names) else [""]
        distinct = set(texts)
        is_label = "" not in distinct and not any(map(_COORDINATE_PAIR.search, distinct))
        if is_label and (names is SITE_COLUMNS or len(distinct) > 1):
            parts.append(texts)
    return [" ".join(labels) for labels in zip(*parts, strict=True)] or None


def select_site_rows(table: Table, site_names: list[str], site: str) -> Table:
    if site not in site_names:
        raise InputError(
            f"{table.source}: {format_unknown_name_error('site', site, set(site_names))}"
        )
    return table.select_rows(name == site for name in site_names)


def make_several_sites_error(table: Table, site_names: list[str]) -> InputError:
    listed = ", ".join(list(dict.fromkeys(site_names))[:10])
    return InputError(f"{table.source}: there are several sites ({listed}); choose one with --site")
