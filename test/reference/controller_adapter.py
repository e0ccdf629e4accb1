"""Connects `Controller` to crop models that describe one square metre of one crop."""

import numpy as np

from garden_core.bed import bed_from_dict
from garden_season import Controller

DAILY_LIMIT_L = 25


def make_crop_bed(species, spacing_m, start_date, latitude_deg, has_probe, soil="loam", **plant):
    count = round(1 / spacing_m)
    coordinates = ((np.arange(count) + 0.5) / count).tolist()
    return bed_from_dict(
        {
            "size_m": [1, 1],
            "soil": soil,
            "start_date": start_date,
            "location": {"latitude_deg": latitude_deg},
            "probes": [{"x_m": 0.5, "y_m": 0.5}] if has_probe else [],
            "gantry": {"daily_limit_l": DAILY_LIMIT_L},
            "plants": [
                {"species": species, "x_m": x, "y_m": y, **plant}
                for x in coordinates
                for y in coordinates
            ],
        }
    )


def to_weather_days(table):
    """Convert a data frame that is indexed by date to `Controller`'s list of dicts."""
    return [
        {"date": date, **dict(zip(table.columns, row, strict=True))}
        for date, row in zip(table.index, table.to_numpy(), strict=True)
    ]


class IrrigationAdapter:
    """Called with an `Observation` of the FAO-56 benchmark; returns the irrigation in mm."""

    def __init__(self, bed, policy, has_weather):
        self.controller = Controller(bed, policy)
        self.has_weather = has_weather
        self.has_probe = bool(bed.probes)
        self.overruled_days = []

    @classmethod
    def from_case(cls, case, policy, has_weather, has_probe):
        start_date = case.weather.index[0].date()
        bed = make_crop_bed(
            case.species, case.crop.spacing_m, start_date, case.latitude_deg, has_probe
        )
        return cls(bed, policy, has_weather)

    def __call__(self, observation):
        plan = self.controller.plan_day(
            observation.date,
            weather=to_weather_days(observation.history[-1:]) if self.has_weather else None,
            forecast=to_weather_days(observation.forecast) if self.has_weather else None,
            moisture=[observation.probe_moisture] if self.has_probe else None,
        )
        self.overruled_days.append(
            any(alert.code == "dose_bounds" for alert in self.controller.alerts)
        )
        return plan.dose_ml.sum() / 1000
