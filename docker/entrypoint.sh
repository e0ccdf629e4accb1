#!/bin/bash
set -e
# shellcheck source=/dev/null
source /opt/polygarden/install/setup.bash
# `ros2` runs on the system's Python, and the launch files need the libraries from pip too.
site_packages=$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
export PYTHONPATH="$site_packages:$PYTHONPATH"
exec "$@"
