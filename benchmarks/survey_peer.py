"""`best` against SGP-Tools' informative path planner, on the same fields, pilots and noise.

    python benchmarks/survey_peer.py --python PEER_VENV/bin/python FIELD.csv:TRAIT...

PEER_VENV is a separate environment with `sgptools` installed. Neither side gets covariates or
genotypes. SGP-Tools plans waypoints in free space; the rover visits them in order along the lanes.
"""

import json
import subprocess
from pathlib import Path

import click
import numpy as np

from garden_core.cli import print_table
from phenotyping_planner.benchmark import SurveyTrial, compute_standard_error
from phenotyping_planner.field.lane_graph import LaneGraph
from phenotyping_planner.field.layout_file import LayoutColumns, build_field, open_layout
from phenotyping_planner.field.site import Site
from phenotyping_planner.model.maps import TraitMapper
from phenotyping_planner.planning.problem import PlannerConfig

BUDGET = 250
# A route along lanes and alleys is longer than the straight path between its waypoints.
FREE_SPACE_FRACTION = 0.75


def query_peer(peer, **request):
    print(json.dumps(request, default=np.ndarray.tolist), file=peer.stdin, flush=True)
    line = next(line for line in peer.stdout if line.startswith("RESPONSE"))
    return json.loads(line.removeprefix("RESPONSE"))


def drive_through_waypoints(lanes, waypoints):
    """Drive the corridor of the plot nearest to each waypoint, repeating until BUDGET is spent."""
    plots = [np.square(lanes.plot_cells - point).sum(axis=1).argmin() for point in waypoints[1:]]
    states = [lanes.start]
    for corridor in lanes.corridor_of_plot[plots + plots[-2::-1]]:
        goals = np.flatnonzero(lanes.incoming_corridor == corridor)
        states += lanes.find_shortest_path(states[-1], goals.tolist())[1:]
    return lanes.build_route(states).truncate_at(BUDGET)


def compare_on_seed(peer, lanes, truth, seed):
    trial = SurveyTrial(lanes, truth, seed)
    scores = trial.run(PlannerConfig(budget=BUDGET)).scores
    cells, pilot = lanes.plot_cells.astype(float), trial.pilot_readings
    sd = pilot.values.std()
    plan = query_peer(
        peer,
        pilot=True,
        inputs=cells[pilot.plots],
        values=(pilot.values - pilot.values.mean()) / sd,
        points=cells,
        start=lanes.get_cells(lanes.start).astype(float),
        distance=FREE_SPACE_FRACTION * BUDGET,
    )
    readings = trial.simulate_readings([drive_through_waypoints(lanes, plan["waypoints"])])
    mean = readings.values.mean()
    predicted = query_peer(
        peer, inputs=cells[readings.plots], values=(readings.values - mean) / sd, points=cells
    )["predicted"]
    model = trial.get_prior("best", pilot=True).fit_hyperparameters(readings)
    peer_mae, peer_route_mae = (
        abs(means - truth)[trial.test_plots].mean()
        for means in (mean + sd * np.array(predicted), TraitMapper(model, readings).predict_means())
    )
    return {
        "best mae": scores["test_mae"],
        "peer mae": peer_mae,
        "peer route, our model": peer_route_mae,
        "best plan s": scores["plan_s"],
        "peer plan s": plan["plan_s"],
    }


@click.command(help=__doc__)
@click.argument("fields", nargs=-1, required=True)
@click.option("--python", "peer_python", required=True, type=click.Path(exists=True))
@click.option("--seeds", default=10, show_default=True)
def main(fields, peer_python, seeds):
    arguments = [peer_python, Path(__file__).with_name("sgptools_worker.py")]
    with subprocess.Popen(
        arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as peer:
        for path, _, trait in (text.rpartition(":") for text in fields):
            table = open_layout(path, LayoutColumns())
            lanes = LaneGraph(build_field(table, LayoutColumns()), Site())
            truth = table.get_floats(trait, optional=True)
            rows = [compare_on_seed(peer, lanes, truth, seed) for seed in range(seeds)]
            means = {name: np.mean([row[name] for row in rows]) for name in rows[0]}
            error = compute_standard_error([row["best mae"] - row["peer mae"] for row in rows])
            print_table([{"field": Path(path).stem, **means, "paired se": error}])


if __name__ == "__main__":
    main()
