"""Simulates a sensor that returns a plot's true values plus Gaussian noise.

In a survey with auxiliary traits, it reads the other traits at stops only.
"""

from typing import Any

import numpy as np
from garden_msgs.srv import MeasurePlot
from rclpy.node import Node

from garden_core.errors import InputError
from garden_runtime.diagnostics import DiagnosticsPublisher
from garden_runtime.node_container import run_node
from phenotyping_planner.field.readings import ReadingNoise
from phenotyping_planner.nodes import topics
from phenotyping_planner.nodes.conversions import open_survey


class SimulatedSensorNode(Node):
    def __init__(self, **options: Any) -> None:
        super().__init__("simulated_sensor", **options)
        self._survey = survey = open_survey(self)
        if survey.truth is None:
            raise InputError(f"{survey.directory}: a survey on hardware has no values to simulate")
        self._truths = [survey.truth, *survey.extra_truth]
        self._trait_sds = [float(np.nanstd(truth)) or 1.0 for truth in self._truths]
        self._plot_index_by_id = {
            plot_id: plot for plot, plot_id in enumerate(survey.field.ids.tolist())
        }
        self._diagnostics = DiagnosticsPublisher(self, survey.config.survey_id)
        self.create_service(MeasurePlot, topics.MEASURE_SERVICE, self._on_measure_request)

    def destroy_node(self) -> None:
        self._survey.journal.close()
        super().destroy_node()

    def _on_measure_request(
        self, request: MeasurePlot.Request, response: MeasurePlot.Response
    ) -> MeasurePlot.Response:
        plot = self._plot_index_by_id.get(request.plot_id)
        config = self._survey.config
        if plot is None:
            response.message = "no such plot"
            return response
        # The seed depends only on stored state, so a restart reproduces the same readings.
        rng = np.random.default_rng([config.seed, plot, self._survey.journal.count_readings()])
        for trait, truth, trait_sd in zip(
            config.traits, self._truths, self._trait_sds, strict=True
        ):
            if request.stationary or trait in (config.auxiliary_traits or config.traits):
                noise = config.noise if trait == config.trait else ReadingNoise()
                sd = trait_sd * noise.compute_precision(request.stationary, trait_sd) ** -0.5
                response.traits.append(trait)
                response.values.append(float(rng.normal(truth[plot], sd)))
        response.success = True
        return response


def main() -> None:
    run_node(SimulatedSensorNode)


if __name__ == "__main__":
    main()
