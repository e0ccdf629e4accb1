"""Plots fitted curves against the measurements."""

import io
import warnings

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from garden_sim_ros.calibration.calibrate import CalibrationResult
from garden_sim_ros.calibration.results import GrowthResult, SoilResult

MAX_SPECIES, MAX_PROBES = 40, 8
COLUMNS = 4
DATA_COLOUR, FITTED_COLOUR, INITIAL_COLOUR, EXCLUDED_COLOUR = (
    "#9aa5a0",
    "#1b7f4b",
    "#4a6fa5",
    "#d1603d",
)


def render_plot(calibration: CalibrationResult, file_format: str) -> bytes:
    """Return an image file with one panel per species, then one per probe."""
    growth, soil = calibration.growth, calibration.soil
    species = list(growth.compute_mean_curves().items())[:MAX_SPECIES] if growth else []
    probes = range(min(len(soil.moisture_data.positions_m), MAX_PROBES) if soil else 0)
    count = len(species) + len(probes)
    columns, rows = min(count, COLUMNS), -(-count // COLUMNS)
    content = io.BytesIO()
    # Names are user input: never parse them as math text, and tolerate missing glyphs.
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(figsize=(max(3.6 * columns, 7), 2.8 * rows + 0.4), layout="constrained")
        panels = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
        if growth:
            for axes, (name, curves) in zip(panels, species, strict=False):
                _draw_species(axes, growth, name, curves)
        if soil:
            for axes, probe in zip(panels[len(species) :], probes, strict=True):
                _draw_probe(axes, soil, probe)
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
        figure.savefig(content, format=file_format, dpi=110)
    return content.getvalue()


def _draw_species(
    axes: Axes, growth: GrowthResult, name: str, curves: dict[str, np.ndarray]
) -> None:
    measured = growth.measured
    species_mask = measured.species == measured.bed.species_names.index(name)
    age, used, raw = (
        measured.age[:, species_mask],
        measured.radius_m[:, species_mask],
        growth.raw[:, species_mask],
    )
    excluded = np.where(np.isnan(used), raw, np.nan)
    axes.plot(age.ravel(), 100 * used.ravel(), ".", ms=2.5, color=DATA_COLOUR, label="measured")
    axes.plot(
        age.ravel(), 100 * excluded.ravel(), "x", ms=2.5, color=EXCLUDED_COLOUR, label="set aside"
    )
    axes.plot(curves["day"], curves["measured_cm"], color="black", lw=0.8, label="mean")
    axes.plot(curves["day"], curves["before_cm"], "--", color=INITIAL_COLOUR, label="before")
    axes.plot(curves["day"], curves["fitted_cm"], lw=2, color=FITTED_COLOUR, label="fitted")
    axes.set(title=name.replace("_", " ")[:40], xlabel="days since sowing", ylabel="radius (cm)")


def _draw_probe(axes: Axes, soil: SoilResult, probe: int) -> None:
    axes.plot(soil.moisture_data.moisture[:, probe], ".", ms=3, color=DATA_COLOUR, label="measured")
    axes.plot(soil.before[:, probe], "--", color=INITIAL_COLOUR, label="before")
    axes.plot(soil.fitted[:, probe], lw=2, color=FITTED_COLOUR, label="fitted")
    title = "probe at {:g}, {:g} m".format(*soil.moisture_data.positions_m[probe])
    axes.set(title=title, xlabel="day", ylabel="moisture (m³/m³)")
