"""Launches a survey."""

import shlex
from collections.abc import Callable
from typing import Any

import click
from launch.actions import LogInfo

from garden_bringup.launch_support.actions import enter_until_exit, start_graph
from garden_bringup.launch_support.arguments import LaunchArguments
from garden_core.errors import InputError, RunError
from garden_runtime.dds import reserve_namespace, reserve_private_domain
from garden_runtime.node_spec import NodeParameters
from phenotyping_planner.cli.run import command, prepare_survey_from_options
from phenotyping_planner.nodes.client import wait_until_finished
from phenotyping_planner.outputs.report import write_survey_results
from phenotyping_planner.session.graph import build_survey_graph
from phenotyping_planner.session.survey_run import SurveyRun

# The launch arguments that are options of `garden survey run` too.
OPTIONS = ("trait", "world", "budget", "seed")


def start_survey(arguments: LaunchArguments) -> list[Any]:
    survey = _prepare_survey(arguments)
    on_hardware = survey.config.on_hardware
    namespace = arguments.namespace
    domain = enter_until_exit(
        reserve_namespace(namespace) if on_hardware else reserve_private_domain()
    )
    survey.update_config(
        ros_domain=domain, namespace=namespace, ros_network=arguments.get_flag("ros_network")
    )
    # On hardware the survey starts only when an operator sends a goal.
    parameters: NodeParameters = {"planner": {"autostart": not on_hardware}}
    if survey.config.world == "gazebo":
        parameters["gazebo_base"] = {"gui": arguments.get_flag("gui")}

    def wait_and_report(check_nodes: Callable[[], None]) -> None:
        try:
            wait_until_finished(survey, check_nodes)
        finally:
            summary = write_survey_results(survey)
            print(f"Report: {summary['report']}", flush=True)
        if summary["phase"] != "finished":
            raise RunError(f"the survey ended early: {summary['reason']}")

    return [
        LogInfo(msg=f"Survey directory: {survey.directory}"),
        *start_graph(build_survey_graph(survey, parameters), arguments, domain, wait_and_report),
    ]


def _prepare_survey(arguments: LaunchArguments) -> SurveyRun:
    """Parse with `garden survey run`'s parser, so that both validate identically."""
    argv = [f"--{name}={arguments[name]}" for name in OPTIONS if arguments[name]]
    argv += shlex.split(arguments["options"])
    if field := arguments.get_path("field"):
        argv += ["--", str(field)]
    try:
        options = command.make_context("garden survey run", argv).params
        return prepare_survey_from_options(options["layout"], arguments.get_path("out"), options)
    except click.ClickException as error:
        raise InputError(error.format_message()) from None
