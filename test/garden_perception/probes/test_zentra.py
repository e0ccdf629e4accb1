import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from xlsxwriter import Workbook

from garden_perception.probes.sample import ProbeError, ProbeSample
from garden_perception.probes.zentra import get_latest_sample, read_exports

from test.garden_perception.probes.helpers import make_probe_bed, read_moisture

HEADER = """\
z6-00001,Port1,Port1,Port2,Port2,Port7
# Records: 2,TEROS 12,TEROS 12,TEROS 11,TEROS 11,Battery
Timestamps, m3/m3 Water Content, degree_C Soil Temperature, m3/m3 Water Content,\
 degree_F Soil Temperature, % Battery Percent
"""
EXPORT = HEADER + "{} 06:00:00,0.251,19.4,0.31,68,99\n{} 07:00:00,0.249,19.5,#N/A,#N/A,99\n"
NOW = datetime(2024, 6, 25, 8, tzinfo=UTC)


def read_sample(path, now=NOW, **keys):
    [probe] = make_probe_bed({"type": "zentra", "file": path, "logger_port": 1} | keys).probes
    return get_latest_sample(read_exports(path), probe, now)


@pytest.fixture
def export(tmp_path):
    def write_export(day="25/06/2024", name="z6.csv"):
        (tmp_path / name).write_text(EXPORT.format(day, day))
        return tmp_path / name

    return write_export


def test_each_port_gives_its_last_value(export):
    assert read_sample(export()) == ProbeSample(0.249, 19.5)
    assert read_sample(export(), logger_port=2) == ProbeSample(0.31, 20)


def test_truncated_last_row_is_ignored(export):
    path = export()
    path.write_text(path.read_text().partition("49,19.5")[0])
    assert read_sample(path) == ProbeSample(0.251, 19.4)


def test_directory_gives_latest_reading(export, tmp_path):
    export("24/06/2024", "old.csv")
    with Workbook(tmp_path / "new.xlsx", {"default_date_format": "d/m/yy h:mm"}) as book:
        book.add_worksheet("Metadata").write_row(0, 0, ["Device", "z6-00001"])
        for hour, water in (5, 0.2), (7, 0.3):
            sheet = book.add_worksheet()
            sheet.write_column(0, 0, ["z6-00001", "Records: 1", "Timestamp"])
            sheet.write_column(0, 1, ["Port 1", "TEROS 12", " m³/m³ Water Content", water])
            sheet.write(3, 0, datetime(2024, 6, 25, hour))
    assert read_sample(tmp_path) == ProbeSample(0.3)


@pytest.mark.parametrize(
    ("day", "keys", "cause"),
    [
        ("24/06/2024", {}, "stale"),
        ("26/06/2024", {}, "future"),
        ("05/06/2024", {}, "day-first or month-first"),
        ("25/06/2024", {"logger_port": 3}, "no water content for port 3"),
    ],
)
def test_unusable_exports_are_flagged(export, day, keys, cause):
    with pytest.raises(ProbeError, match=cause):
        read_sample(export(day), **keys)


def test_date_order_is_configurable(export):
    assert (
        read_sample(export("06/05/2024"), NOW.replace(day=5), date_order="month-first").raw == 0.249
    )


def test_multiple_loggers_in_one_directory_are_rejected(export, tmp_path):
    (tmp_path / "other.csv").write_text(export().read_text().replace("00001", "00002"))
    with pytest.raises(ProbeError, match="several loggers"):
        read_sample(tmp_path)


def test_naive_timestamps_use_bed_timezone(tmp_path):
    time = datetime.now(ZoneInfo("Pacific/Auckland")) - timedelta(minutes=10)
    (tmp_path / "z6.csv").write_text(f"{HEADER}{time:%Y-%m-%d %H:%M},0.25,19,0.3,68,99\n")
    probe = {"type": "zentra", "file": tmp_path / "z6.csv", "logger_port": 1}
    assert read_moisture(probe, timezone="Pacific/Auckland") == [0.25]
    assert "future" in str(read_moisture(probe, timezone="America/Denver")[0])


def test_fuzzed_exports_give_a_sample_or_a_fault(export):
    rng, path = random.Random(0), export()
    clean, result_types = path.read_bytes(), set()
    for _ in range(300):
        offset = rng.randrange(len(clean))
        noise = bytes(rng.choices(b'0123456789,;"/:.\n-e \0\xff', k=rng.randrange(4)))
        path.write_bytes(clean[:offset] + noise + clean[offset + rng.choice([0, 1, 5, 999]) :])
        try:
            result_types.add(type(read_sample(path)))
        except ProbeError:
            result_types.add(ProbeError)
    assert result_types == {ProbeSample, ProbeError}
