"""The latest readings in exports of a METER ZL6 logger (ZENTRA)."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from garden_core.bed.probes import Probe
from garden_core.errors import InputError
from garden_core.tables import Table, read_tables
from garden_core.tables.headers import normalize_column_name
from garden_perception.probes.sample import ProbeError, ProbeFaultType, ProbeSample

MAX_FILES = 6
# Loggers ignore daylight saving time, so their clock can be an hour ahead of the bed's.
CLOCK_TOLERANCE = timedelta(hours=2)
TIME_COLUMNS = ("timestamp", "timestamps")
_EXPORT_ADVICE = "Export the logger's processed data again, as CSV or XLSX."


def read_exports(source: Path) -> list[Table]:
    """Read a file or a directory's newest files, with one table per logger configuration."""
    tables: list[Table] = []
    errors = []
    for path in _list_newest_files(source):
        try:
            tables += map(_drop_truncated_row, read_tables(path, [TIME_COLUMNS]))
        except InputError as error:
            errors.append(error)
    if not tables:
        reason = str(errors[0]) if errors else f"{source} holds no export"
        raise ProbeError(ProbeFaultType.ABSENT, reason, _EXPORT_ADVICE)
    if len({_find_port_row(table)[0] for table in tables} - {""}) > 1:
        reason = f"{source} holds exports of several loggers"
        raise ProbeError(ProbeFaultType.GARBLED, reason, "Give each logger a directory of its own.")
    return tables


def get_latest_sample(tables: Sequence[Table], probe: Probe, now: datetime) -> ProbeSample:
    """Return the probe's newest sample. Naive timestamps are in the time zone of `now`."""
    try:
        candidates = [
            latest for table in tables if (latest := _find_latest_reading(table, probe, now))
        ]
    except InputError as error:
        advice = "For dates, set `date_order` to day-first or month-first. " + _EXPORT_ADVICE
        raise ProbeError(ProbeFaultType.GARBLED, str(error), advice) from None
    if not candidates:
        reason = f"{tables[0].source} has no water content for port {probe.logger_port}"
        raise ProbeError(ProbeFaultType.ABSENT, reason, "Check `logger_port` and the probe's plug.")
    time, sample = max(candidates, key=lambda pair: pair[0])
    if time > now + CLOCK_TOLERANCE:
        reason = f"its last reading is dated {time:%Y-%m-%d %H:%M}, in the future"
        raise ProbeError(
            ProbeFaultType.IMPOSSIBLE, reason, "Check `date_order` and the bed's `timezone`."
        )
    if time < now - timedelta(hours=probe.max_age_h):
        reason = f"its last reading is from {time:%Y-%m-%d %H:%M}"
        raise ProbeError(ProbeFaultType.STALE, reason, "Refresh the export before each day starts.")
    return sample


def _list_newest_files(source: Path) -> list[Path]:
    if not source.is_dir():
        return [source]
    # ~$ marks the lock file of an open spreadsheet.
    exports = [
        path
        for path in source.iterdir()
        if path.suffix.lower() in (".csv", ".xlsx") and not path.name.startswith(("~$", "."))
    ]
    return sorted(exports, key=lambda path: path.stat().st_mtime, reverse=True)[:MAX_FILES]


def _drop_truncated_row(table: Table) -> Table:
    """Drop an incomplete last row, which an export has while it is being copied."""
    ends = table.texts(len(table.names) - 1, optional=True)
    if any(ends) and not ends[-1]:
        return table.select_rows(row < len(table) - 1 for row in range(len(table)))
    return table


def _find_port_row(table: Table) -> list[str]:
    """Return the header row with the logger's serial number and each column's port."""
    for row in table.rows_above:
        cells = [normalize_column_name(cell).replace("_", "") for cell in row]
        if any(re.fullmatch(r"port\d", cell) for cell in cells):
            return cells
    return [""]


def _find_latest_reading(
    table: Table, probe: Probe, now: datetime
) -> tuple[datetime, ProbeSample] | None:
    def find_column(quantity: str) -> int | None:
        for index, (port, name) in enumerate(zip(_find_port_row(table), table.names, strict=False)):
            if port == f"port{probe.logger_port}" and quantity in normalize_column_name(name):
                return index
        return None

    if (water_column := find_column("water_content")) is None:
        return None
    water = table.get_floats(water_column, optional=True)
    if "%" in table.get_column_name(water_column):
        water /= 100
    dated = [
        (time if time.tzinfo else time.replace(tzinfo=now.tzinfo), row)
        for row, time in enumerate(
            table.get_datetimes(TIME_COLUMNS, probe.date_order, optional=True)
        )
        if time and not np.isnan(water[row])
    ]
    if not dated:
        return None
    time, row = max(dated)
    degrees = np.nan
    if (temperature_column := find_column("soil_temperature")) is not None:
        degrees = table.get_floats(temperature_column, optional=True)[row]
        if "f" in normalize_column_name(table.get_column_name(temperature_column)).split("_"):
            degrees = (degrees - 32) / 1.8
    return time, ProbeSample(float(water[row]), None if np.isnan(degrees) else float(degrees))
