import shutil
import subprocess
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

needs_launch = pytest.mark.skipif(
    not (find_spec("launch_ros") and shutil.which("ros2")),
    reason="ros2 launch is not installed; test_season.py runs the same graph as separate processes",
)


@contextmanager
def start_launch_file(name, log, **arguments):
    """The real `ros2 launch`, with its output in the file `log`."""
    command = ["ros2", "launch", ROOT / "launch" / f"{name}.launch.py"]
    command += [f"{key}:={value}" for key, value in arguments.items()]
    with log.open("w") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def run_launch_file(name, directory, exit_code=0, **arguments):
    """Run a launch file to its end, and return what it printed."""
    log = directory / f"{name}.log"
    with start_launch_file(name, log, **arguments) as process:
        assert process.wait() == exit_code, log.read_text()
    return log.read_text()
