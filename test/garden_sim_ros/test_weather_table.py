"""Weather files in the layouts that stations and services export."""

import datetime

import numpy as np
import pytest

from garden_core.errors import InputError
from garden_sim_ros.weather.loading import load_weather

from test.garden_sim_ros.helpers import make_small_bed

NAN = np.nan
TENTHS = {"unit": "mm", "scale": 0.1}


@pytest.fixture
def read_weather(tmp_path):
    def read_text(text, day_count=3, location=None, **keys):
        path = tmp_path / f"weather_{len(list(tmp_path.iterdir()))}.csv"
        path.write_text(text)
        bed = make_small_bed(
            soil="loam", start_date="2030-05-01", location=location, weather={"file": path, **keys}
        )
        return load_weather(bed).get_values(range(day_count)).T

    return read_text


@pytest.mark.parametrize(
    ("text", "keys", "rain_mm", "et0_mm"),
    [
        ("Day,Date,Rain (mm)\n121,2030-05-01,1\n122,2030-05-02,4\n", {}, [1, 4], [NAN, NAN]),
        ("Date,Precip (in),ETo (in)\n2030-04-30,--,--\n2030-05-01,0.5,0.2\n", {}, [12.7], [5.08]),
        ("date,rain_mm\n5/1/2030,0\n5/2/2030,3\n5/3/2030,1\n", {}, [0, 3, 1], [NAN] * 3),
        ("date,rain_mm\n1/5/2030,2\n", {"date_order": "day-first"}, [2], [NAN]),
        ("time,rain_mm\n2030-05-01 06:00,1\n2030-05-01 07:00,2\n", {}, [3], [NAN]),
        ("date  rain_mm  et0_mm\n2030-05-01  2  4.5\n", {}, [2], [4.5]),
        (",rain_mm,et0_mm\n2030-05-01,2,4.5\n", {}, [2], [4.5]),
        (
            "YEAR,DOY,PRECTOTCORR\n2030,121,1.5\n2030,122,-999\n",
            {
                "columns": {"day_of_year": "DOY", "rain": {"name": "PRECTOTCORR", "unit": "mm"}},
                "missing_values": ["-999"],
            },
            [1.5, NAN],
            [NAN, NAN],
        ),
        (
            "# STN,YYYYMMDD, RH, EV24\n 1,20300501, 65, 14\n 1,20300502, -1, 29\n",
            {
                "columns": {
                    "date": "YYYYMMDD",
                    "rain": {"name": "RH", "codes": {-1: 0}, **TENTHS},
                    "et0": {"name": "EV24", **TENTHS},
                }
            },
            [6.5, 0],
            [1.4, 2.9],
        ),
    ],
)
def test_layout_is_read(read_weather, text, keys, rain_mm, et0_mm):
    np.testing.assert_allclose(read_weather(text, len(rain_mm), **keys)[:2], [rain_mm, et0_mm])


def test_unused_column_that_may_be_needed_is_named(read_weather):
    text = "date,rain_mm,Evap pan\n2030-05-01,0,6\n"
    with pytest.raises(InputError, match="column 'Evap pan': may be the et0"):
        read_weather(text)
    assert read_weather(text, ignore_columns=["Evap pan"])[0, 0] == 0


def test_missing_et0_is_derived_from_temperature_and_latitude(read_weather):
    text = "date,tmin_f,tmax_f\n2030-05-01,59,86\n"
    north, south = (read_weather(text, 1, {"latitude_deg": latitude}) for latitude in (45, -45))
    np.testing.assert_allclose(north[2:, 0], [15, 30])
    # FAO-56's equation 52, with 36.8 and 15.5 MJ/m² of extraterrestrial radiation.
    assert [north[1, 0], south[1, 0]] == pytest.approx([5.4, 2.3], rel=0.08)


@pytest.mark.parametrize("seed", range(12))
def test_random_table_round_trips(read_weather, seed):
    rng = np.random.default_rng(seed)
    values = rng.uniform([0, 0, -5, 15], [40, 9, 14, 40], (15, 4)).round(1)
    values[1:][rng.random((14, 4)) < 0.1] = NAN
    separator, decimal_mark = [(",", "."), (";", ","), ("\t", ".")][seed % 3]
    date_format = rng.choice(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y"])
    order = rng.permutation(4)
    rows = [["Date", *np.array(["Rain (mm)", "ET0 (mm)", "Tmin (°C)", "Tmax (°C)"])[order]]]
    for day in rng.permutation(15).tolist():
        cells = ["" if np.isnan(value) else str(value) for value in values[day, order]]
        date = datetime.date(2030, 5, 1 + day).strftime(date_format)
        rows.append([date, *(cell.replace(".", decimal_mark) for cell in cells)])
    text = "\n".join(separator.join(row) for row in rows)
    np.testing.assert_allclose(read_weather(text, 15).T, values)
