"""The order of stops against the proven optimum, the cost of a simulated day, and faults."""

import argparse
import sys
import tempfile
import time
import tracemalloc
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from garden_core.bed import bed_from_dict, load_bed
from garden_core.cli import print_table
from garden_core.storage.season_run import SeasonConfig, SeasonRun
from garden_gantry.config import GantryConfig
from garden_gantry.driver.driver import GantryDriver
from garden_gantry.emulator.activity_log import ActivityLog, create_mechanical_model
from garden_gantry.emulator.firmware import FirmwareEmulator
from garden_gantry.emulator.ports import PtyServer
from garden_gantry.execution.gantry_store import GantryStore
from garden_gantry.execution.order_executor import OrderExecutor
from garden_gantry.execution.treatment_summary import save_treatment
from garden_gantry.port_registry import create_port_factory
from garden_gantry.routing import estimate_travel_time_s, sort_waypoints

sys.path.insert(0, str(Path(__file__).parents[1]))
from test.garden_gantry.campaign import FaultTrial, run_campaign
from test.garden_gantry.helpers import ENCODERS, make_hardware_bed, make_order, make_state
from test.garden_gantry.tool_campaign import ToolFaultTrial


def solve_optimal_tour_s(seconds):
    """The shortest tour, by an integer programme that forbids each subtour it meets."""
    edge_start, edge_end = np.triu_indices(len(seconds), 1)
    node_indices = np.arange(len(seconds))[:, None]
    constraints = [
        LinearConstraint((edge_start == node_indices) | (edge_end == node_indices), 2, 2)
    ]
    while True:
        solution = milp(
            seconds[edge_start, edge_end],
            constraints=constraints,
            integrality=1,
            bounds=Bounds(0, 1),
        )
        used = solution.x > 0.5
        edges = coo_array((np.ones(used.sum()), (edge_start[used], edge_end[used])), seconds.shape)
        count, component_labels = connected_components(edges, directed=False)
        if count == 1:
            return solution.fun
        for inside in component_labels == np.arange(count)[:, None]:
            constraints.append(
                LinearConstraint(inside[edge_start] & inside[edge_end], ub=inside.sum() - 1)
            )


def build_nearest_neighbour_tour(seconds):
    tour, unvisited = [0], set(range(1, len(seconds)))
    while unvisited:
        tour.append(min(unvisited, key=lambda node_index: seconds[tour[-1], node_index]))
        unvisited.remove(tour[-1])
    return tour


def benchmark_routing(layouts):
    random, rows = np.random.default_rng(2027), []
    for count in 8, 16, 30, 60:
        solver_gaps, greedy_gaps, cpu_s = [], [], 0
        for _ in range(layouts):
            speeds = dict(zip((71, 72), random.integers(200, 900, 2).tolist(), strict=True))
            bed = make_hardware_bed(travel_m=[3, 1.3, 0.28], parameters=ENCODERS | speeds)
            machine = GantryConfig.from_bed(bed, on_hardware=True)
            stops = random.uniform(0, (2.8, 1.2), (count, 2)).tolist()
            started = time.process_time()
            tour = [0, *(stop + 1 for stop in sort_waypoints(machine, stops))]
            cpu_s += time.process_time() - started
            seconds = estimate_travel_time_s(machine, stops)
            best_s = solve_optimal_tour_s(seconds)
            for gaps, node_indices in (
                (solver_gaps, tour),
                (greedy_gaps, build_nearest_neighbour_tour(seconds)),
            ):
                gaps.append(
                    100 * (seconds[node_indices, np.roll(node_indices, -1)].sum() / best_s - 1)
                )
        rows.append(
            {
                "stops": count,
                "mean % over optimum": round(np.mean(solver_gaps), 2),
                "worst %": round(max(solver_gaps), 2),
                "nearest first, mean %": round(np.mean(greedy_gaps), 1),
                "cpu ms": round(1000 * cpu_s / layouts),
            }
        )
    return rows


def benchmark_day(bed, cuts, directory, days=5):
    """Driver, pty, emulator and journal. One plant goes without each day, so no route repeats."""
    run = SeasonRun.create_directory(directory, bed, SeasonConfig())
    machine, count = GantryConfig.from_bed(bed, on_hardware=False), len(bed.plants)
    firmware = FirmwareEmulator(create_mechanical_model(machine))
    log = ActivityLog(SeasonRun(directory).store, machine, firmware.mechanics)
    driver = GantryDriver(
        machine, GantryStore(run.store), create_port_factory(run, machine, lambda: False)
    )
    executor = OrderExecutor(driver, print)
    cut_m = np.where(np.arange(count) >= count - cuts, 0.1, 0)

    def simulate_day(day):
        dose_ml = np.where(np.arange(count) == day, 0, 200)
        executor.execute_order(
            make_order(dose_ml, cut_m, day), bed, make_state(bed, day, radius_m=0.12)
        )
        save_treatment(executor.journal, day, count)
        log.close_day(day)

    with closing(PtyServer(firmware, run.emulator_port, 0, log.save_state)):
        simulate_day(0)
        started, virtual_s = time.process_time(), firmware.now
        for day in range(1, days + 1):
            simulate_day(day)
        cpu_s, virtual_s = time.process_time() - started, firmware.now - virtual_s
        tracemalloc.start()
        simulate_day(days + 1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return {
        "plants": count,
        "cuts": cuts,
        "cpu s a day": cpu_s / days,
        "× real time": round(virtual_s / cpu_s),
        "peak MB": peak / 1e6,
    }


def benchmark_faults(count, directory, trial_type):
    rows = defaultdict(Counter)
    for seed, trial in run_campaign(directory, range(count), trial_type):
        for name in trial.fault_type, "all":
            rows[name].update(
                {
                    "faults": int(trial.fault_at is not None),
                    "violations": len(trial.violations),
                    "needed a person": int(trial.first_day_operator_call_count > 0),
                    "watering cut short": int(not trial.watered),
                }
            )
            longest_s = max(rows[name]["longest cutter run s"], trial.longest_cut_s)
            rows[name]["longest cutter run s"] = longest_s
        if trial.violations:
            print(f"seed {seed}, {trial.fault_type}: {', '.join(trial.violations)}")
    rows["all"] = rows.pop("all")
    return [{"fault": name, **row} for name, row in rows.items()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layouts", type=int, default=10, help="random layouts of each size")
    parser.add_argument("--faults", type=int, help="run only the fault campaign, of this length")
    parser.add_argument("--tools", action="store_true", help="with --faults: also sow and weed")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        if options.faults:
            trial_type = ToolFaultTrial if options.tools else FaultTrial
            print_table(benchmark_faults(options.faults, directory, trial_type))
            return
        print_table(benchmark_routing(options.layouts))
        stems = np.random.default_rng(1).uniform(0.1, (5.8, 2.6), (160, 2)).tolist()
        plants = [{"species": "kale", "x_m": x, "y_m": y} for x, y in stems]
        large_bed, default_bed = (
            bed_from_dict({"size_m": [5.9, 2.7], "plants": plants}),
            load_bed("thesis_b"),
        )
        cases = (default_bed, 0), (default_bed, 2), (large_bed, 20)
        print()
        print_table([benchmark_day(*case, directory / str(i)) for i, case in enumerate(cases)])


if __name__ == "__main__":
    main()
