"""Parsing of measurement tables in the formats that users write."""

import pytest

from garden_core.bed import bed_from_dict
from garden_core.errors import InputError
from garden_sim_ros.forecasting.measurements import MeasurementSet

from test.garden_core.helpers import write_workbook

PLANTS = [{"species": name, "x_m": 0.2, "y_m": 0.2} for name in ("kale", "basil", "kale")]
BED = bed_from_dict({"size_m": [1, 1], "start_date": "2027-03-14", "plants": PLANTS})


@pytest.fixture
def load_measurements(tmp_path):
    def load_text(text):
        (tmp_path / "log.csv").write_text(text)
        return MeasurementSet.from_tables([tmp_path / "log.csv", f"{tmp_path}/./log.csv"], BED)

    return load_text


@pytest.mark.parametrize(
    ("text", "doses_ml"),
    [
        ("day,Plant No.,dose_ml\n2,1,100\n2,2,50", [100, 50, 0]),
        ("day,crop,dose_ml\n2,Kale,100\n2,basil,50", [100, 50, 100]),
        ("day,dose_ml,Notes\n2,100,morning\n2,50,evening", [150, 150, 150]),
        ("year,month,day,dose_ml\n2027,3,16,100", [100, 100, 100]),
    ],
)
def test_doses_are_assigned_by_plant_and_day(load_measurements, text, doses_ml):
    assert {day: t.dose_ml.tolist() for day, t in load_measurements(text).treatments.items()} == {
        2: doses_ml
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("day,pot,dose_ml\n2,1,100\n2,2,50", "if 'pot' says which plant"),
        ("day,species,dose_ml\n2,beet,100", "not a species of the bed"),
        ("month,day,dose_ml\n3,16,100", "not a whole date"),
        ("day,plant,moisture (%)\n2,1,0.25", "no value reaches 1%"),
    ],
)
def test_ambiguous_table_is_rejected(load_measurements, text, cause):
    with pytest.raises(InputError, match=cause):
        load_measurements(text)


def test_time_column_selects_earliest_reading(load_measurements):
    text = "date,time,plant,vwc\n2027-03-16,5:00 PM,1,0.3\n2027-03-16,6:30 AM,1,0.2"
    assert load_measurements(text).moisture == {(0.2, 0.2): {2: 0.2}}


def test_a_workbook_has_a_sheet_for_each_quantity(tmp_path):
    radii, water = [["day", "plant", "radius_cm"], [9, 1, 4]], [["day", "dose_ml"], [2, 100]]
    measurements = MeasurementSet.from_tables(
        [write_workbook(tmp_path / "t.xlsx", radii=radii, water=water)], BED
    )
    assert (list(measurements.radii_m.values()), list(measurements.treatments)) == (
        [{9: 0.04}],
        [2],
    )
    with pytest.raises(InputError, match="'water' and 'copy' both have a dose"):
        MeasurementSet.from_tables(
            [write_workbook(tmp_path / "t.xlsx", water=water, copy=water)], BED
        )
