"""One season of AquaCrop-OSPy, irrigated by a soil-moisture target or by `Controller`."""

from typing import NamedTuple

import aquacrop
import numpy as np
import pandas as pd

from test.reference import fao56_benchmark
from test.reference.controller_adapter import DAILY_LIMIT_L, IrrigationAdapter, make_crop_bed

# AquaCrop's crop, and the keys of its plants in the bed file. Its tomato is transplanted.
CROPS = {"tomato": ("Tomato", {"transplant_radius_m": 0.03}), "bush_bean": ("DryBean", {})}
# AquaCrop's own loam, which is deeper than any root, and the same with the roots kept to 30 cm.
LOAM = {"preset": "loam", "capacity": 0.31, "wilting_point": 0.15}
SOILS = {"30 cm bed": LOAM, "deep field": LOAM | {"depth_m": 1.2}}
AQUACROP_COLUMNS = {
    "tmin_c": "MinTemp",
    "tmax_c": "MaxTemp",
    "rain_mm": "Precipitation",
    "et0_mm": "ReferenceET",
}
TARGET_METHOD, DAILY_DEPTH_METHOD = 1, 5
PROBE_DEPTH_M = 0.3


class SeasonResult(NamedTuple):
    dry_yield: float
    irrigation_mm: float


class AquaCropSeason:
    """The soil starts at field capacity. The daily limit applies to every strategy."""

    def __init__(self, case, station_weather, soil_name):
        self.case = case
        self.soil = SOILS[soil_name]
        self.weather = station_weather.loc[case.weather.index[0] :].iloc[:150]

    def run_target(self, target_percent):
        """Refill whenever the root zone holds less than this percentage of its available water."""
        model = self._create_model(irrigation_method=TARGET_METHOD, SMT=[target_percent] * 4)
        model.run_model(till_termination=True)
        return self._get_result(model)

    def run_controller(self, policy, has_probe):
        """The forecast and the probe have the errors of the FAO-56 benchmark."""
        case, weather, rng = self.case, self.weather, np.random.default_rng(0)
        start_date, plant_keys = weather.index[0].date(), CROPS[case.species][1]
        bed = make_crop_bed(
            case.species,
            case.crop.spacing_m,
            start_date,
            case.latitude_deg,
            has_probe,
            self.soil,
            **plant_keys,
        )
        adapter = IrrigationAdapter(bed, policy, has_weather=True)
        forecast = fao56_benchmark.simulate_forecast(weather, rng)
        probe_bias = rng.normal(0, fao56_benchmark.PROBE_BIAS_SD)
        model = self._create_model(irrigation_method=DAILY_DEPTH_METHOD)
        # AquaCrop-OSPy has no public interface for a daily decision; its tutorial uses these too.
        model._initialize()
        day = 0
        while not model._clock_struct.model_is_finished:
            state, profile = model._init_cond, model._param_struct.Soil.Profile
            depth_m = max(state.z_root, PROBE_DEPTH_M)
            thickness_m = (depth_m - profile.dzsum + profile.dz).clip(0, profile.dz)
            moisture = np.average(state.th, weights=thickness_m)
            observation = fao56_benchmark.Observation(
                day,
                weather.index[day].date(),
                weather.iloc[:day],
                forecast.iloc[day : day + fao56_benchmark.FORECAST_DAYS],
                moisture + probe_bias + rng.normal(0, fao56_benchmark.PROBE_NOISE_SD),
                None,
            )
            model._param_struct.IrrMngt.depth = adapter(observation)
            model.run_model(initialize_model=False)
            day += 1
        return self._get_result(model)

    def _create_model(self, **irrigation):
        dates = self.weather.index
        table = self.weather.rename(columns=AQUACROP_COLUMNS)[list(AQUACROP_COLUMNS.values())]
        table = pd.DataFrame(table.to_numpy(), columns=table.columns).assign(Date=dates)
        # AquaCrop divides by ET0.
        table["ReferenceET"] = table["ReferenceET"].clip(lower=0.1)
        roots = {} if "depth_m" in self.soil else {"Zmax": PROBE_DEPTH_M}
        return aquacrop.AquaCropModel(
            f"{dates[0]:%Y/%m/%d}",
            f"{dates[-1]:%Y/%m/%d}",
            table,
            aquacrop.Soil("Loam"),
            aquacrop.Crop(CROPS[self.case.species][0], f"{dates[0]:%m/%d}", **roots),
            aquacrop.InitialWaterContent(value=["FC"]),
            aquacrop.IrrigationManagement(MaxIrr=DAILY_LIMIT_L, **irrigation),
        )

    def _get_result(self, model):
        season = model.get_simulation_results().iloc[0]
        return SeasonResult(season["Dry yield (tonne/ha)"], season["Seasonal irrigation (mm)"])
