"""The `garden` command. Each subcommand's module is imported on first use."""

import importlib
import sys
from typing import Any

import click

from garden_core.compilation_log import show_compilation_progress
from garden_core.errors import InputError, RunError

# Subcommand name to the module that defines its click `command`.
COMMAND_MODULES = {
    "bed": "garden_design.commands.bed",
    "calibrate": "garden_sim_ros.commands.calibrate",
    "dashboard": "garden_dashboard.commands.dashboard",
    "doctor": "garden_bringup.commands.doctor",
    "evaluate": "garden_policy.commands.evaluate",
    "export": "garden_season.commands.export",
    "forecast": "garden_sim_ros.commands.forecast",
    "gantry": "garden_gantry.commands.gantry",
    "perceive": "garden_perception.commands.perceive",
    "plant": "garden_season.commands.plant",
    "replay": "garden_bringup.commands.replay",
    "report": "garden_dashboard.commands.report",
    "run": "garden_bringup.commands.run",
    "survey": "phenotyping_planner.commands.survey",
    "train": "garden_policy.commands.train",
}
# Group name to the modules of other packages that add a command to that group.
GROUP_EXTENSION_MODULES = {"plant": ["garden_design.commands.suggest"]}


class InvalidInputError(click.ClickException):
    exit_code = 2


class LazyCommandGroup(click.Group):
    """Loads subcommands lazily, and converts project errors to exit codes 1 and 2."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(COMMAND_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMAND_MODULES:
            return None
        command = importlib.import_module(COMMAND_MODULES[cmd_name]).command
        for module in GROUP_EXTENSION_MODULES.get(cmd_name, ()):
            command.add_command(importlib.import_module(module).command)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise InvalidInputError(str(error)) from None
        except RunError as error:
            raise click.ClickException(str(error)) from None
        except OSError as error:
            if error.filename is None:
                raise
            raise InvalidInputError(f"{error.filename}: {error.strerror}") from None


@click.group(cls=LazyCommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
def main() -> None:
    """Tend a mixed-species bed with a gantry, and survey a field trial with a rover."""
    if sys.stderr.isatty():
        show_compilation_progress()
