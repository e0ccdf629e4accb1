"""Serves `survey_peer.py` in SGP-Tools' own environment, with one JSON object per line.

A request with `pilot` fits hyperparameters and plans waypoints. Any other predicts from readings.
"""

import json
import sys
import time

import gpflow
import numpy as np
from sgptools.core.transformations import IPPTransform
from sgptools.methods import ContinuousSGP
from sgptools.utils.gpflow import get_model_params
from sgptools.utils.misc import get_inducing_pts
from sgptools.utils.tsp import run_tsp

WAYPOINT_COUNT = 12
SAMPLES_PER_SEGMENT = 5
MAX_OBJECTIVE_POINTS = 1000


def plan_waypoints(request, kernel, noise_variance):
    points, start = np.array(request["points"]), np.array([request["start"]])
    points = np.random.default_rng(0).permutation(points)[:MAX_OBJECTIVE_POINTS]
    initial = get_inducing_pts(points, WAYPOINT_COUNT - 1, seed=0)
    paths, _ = run_tsp(initial, start_nodes=start, resample=WAYPOINT_COUNT, solution_limit=10)
    transform = IPPTransform(
        SAMPLES_PER_SEGMENT, request["distance"], Xu_fixed=start[None], aggregate_fov=False
    )
    method = ContinuousSGP(
        WAYPOINT_COUNT, points, kernel, noise_variance, transform, X_init=np.array(paths[0])
    )
    return method.optimize()[0].tolist()


def main():
    for line in sys.stdin:
        request = json.loads(line)
        inputs, values = np.array(request["inputs"]), np.array(request["values"])[:, None]
        if request.get("pilot"):
            kernel = gpflow.kernels.Matern32(lengthscales=[5.0, 5.0])
            _, noise, kernel = get_model_params(inputs, values, kernel=kernel, verbose=False)
            started = time.process_time()
            response = {"waypoints": plan_waypoints(request, kernel, float(noise))}
            response["plan_s"] = time.process_time() - started
        else:
            model = gpflow.models.GPR((inputs, values), kernel, noise_variance=float(noise))
            means, _ = model.predict_f(np.array(request["points"]))
            response = {"predicted": means.numpy()[:, 0].tolist()}
        print("RESPONSE", json.dumps(response), flush=True)


if __name__ == "__main__":
    main()
