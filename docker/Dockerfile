# Build from the repository's root: docker build -f docker/Dockerfile -t polygarden .
FROM ros:lyrical-ros-base AS build
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
WORKDIR /opt/polygarden

# ros-base has every ROS package that the package.xml files name.
RUN apt-get update \
 && apt-get install -y --no-install-recommends python3-venv tzdata \
 && rm -rf /var/lib/apt/lists/*

ENV PATH=/opt/polygarden/venv/bin:$PATH
COPY pyproject.toml ./
COPY docker/requirements.py docker/
RUN python3 -m venv --system-site-packages venv \
 && touch venv/COLCON_IGNORE \
 && python docker/requirements.py > requirements.txt \
 && pip install --no-cache-dir --ignore-installed --requirement requirements.txt

COPY config config
COPY launch launch
COPY src src
# Run by the venv's Python, colcon makes the nodes use that Python too.
RUN source "/opt/ros/$ROS_DISTRO/setup.bash" \
 && python -m colcon build --merge-install --cmake-args -DBUILD_TESTING=OFF \
 && rm -rf build log

COPY docker/entrypoint.sh docker/
RUN usermod --append --groups dialout,video ubuntu \
 && install --directory --owner ubuntu --group ubuntu /data
ENV XDG_DATA_HOME=/data XDG_CONFIG_HOME=/data/config NUMBA_CACHE_DIR=/data/cache
ENTRYPOINT ["/opt/polygarden/docker/entrypoint.sh"]

# docker build --target test: the build fails if a test does.
FROM build AS test
RUN pip install --no-cache-dir hypothesis mcap-ros2-support pytest pytest-timeout
COPY docs docs
COPY docker docker
COPY test test
USER ubuntu
# ROS's own pytest plug-ins are not needed, and are tied to one release of pytest.
RUN PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 docker/entrypoint.sh \
    python -m pytest -p pytest_timeout -p no:cacheprovider test/garden_{core,runtime,season,bags,bringup}

FROM build AS runtime
USER ubuntu
WORKDIR /data
VOLUME /data
STOPSIGNAL SIGINT
CMD ["ros2", "launch", "garden_bringup", "sim.launch.py"]
