"""Fills Numba's cache, so that the first season starts at once. `make install` runs it."""

from garden_core.bed import load_bed
from garden_core.compilation_log import show_compilation_progress
from garden_perception.estimator import Estimator
from garden_policy.evaluation import evaluate
from garden_sim_ros.forecasting.forecast import compute_forecast
from garden_sim_ros.garden import Garden
from garden_sim_ros.render import Renderer
from garden_sim_ros.sensing import read_probes
from garden_sim_ros.world import World


def compile_kernels() -> None:
    """Call each stage of a season once."""
    bed = load_bed("thesis_a").changed(days=1)
    for policy in "ppo", "analytic":
        evaluate(bed, policy, 1)
    garden = Garden(bed, 0)
    garden.step_physical(bed.positions_m[:1], [100.0], 1.0)
    day, radius_m, height_m, stage = World(garden).get_scene()
    photo = Renderer(bed, 0).render_image(day, radius_m + 0.01, height_m, stage)
    compute_forecast(bed, Estimator(bed).update_state(day, photo, read_probes(garden), []))


if __name__ == "__main__":
    show_compilation_progress()
    compile_kernels()
