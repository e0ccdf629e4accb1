"""The keys of a format-1 survey directory, which no rename may change."""

import json

from phenotyping_planner.planning.problem import PlannerConfig
from phenotyping_planner.rover.route_follower import RoverStatus
from phenotyping_planner.session.coordinator import SurveyCoordinator
from phenotyping_planner.session.survey_run import SurveyConfig, prepare_survey

EXPECTED_CONFIG_KEYS = {
    "": "format_version survey_id world trait seed site mission noise namespace ros_domain "
    "ros_network extra_traits auxiliary_traits trait_weights sensor",
    "site": "alley_every alleys_after blocked start_col start_end plot_length_m lane_spacing_m "
    "alley_width_m columns_run",
    "mission": "strategy budget stop_cost stop_every slack return_to_base rovers objective "
    "top_fraction selects_low",
    "noise": "static_sd mobile_sd",
}
EXPECTED_ARRAY_KEYS = {
    "field": "ids row col covariates covariate_names genotypes lon_lat id_name",
    "truth": "values",
    "plan": "cells stops firm",
    "progress": "phase attempt reason",
    "map": "predicted lower upper",
}


def test_survey_json_has_format_1_keys(tmp_path):
    prepare_survey(tmp_path)
    config = json.loads((tmp_path / "survey.json").read_text())
    for section, keys in EXPECTED_CONFIG_KEYS.items():
        assert list(config[section] if section else config) == keys.split()


def test_stored_arrays_have_format_1_keys(tmp_path):
    survey = prepare_survey(tmp_path, SurveyConfig(mission=PlannerConfig(budget=20)))
    coordinator = SurveyCoordinator(survey, autostart=True)
    for plot in range(5):
        survey.journal.add_reading(plot, plot, True, 100.0 + plot)
    coordinator.cancel_survey()
    coordinator.close()
    for name, keys in EXPECTED_ARRAY_KEYS.items():
        assert list(survey.journal.load_arrays(name)) == keys.split()


def test_rover_status_round_trips_through_format_1_keys():
    stored = {"x_m": 1.0, "y_m": 2.0, "yaw_rad": 0.5, "attempt": 3, "step": 4}
    stored |= {"state": "halted", "reason": "a stop was sent"}
    assert RoverStatus.from_dict(stored).to_dict() == stored
