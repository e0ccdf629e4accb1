# Gazebo Harmonic from conda-forge: about 0.9 GB to fetch and 3.3 GB on disk.
GAZEBO ?= .gazebo
MICROMAMBA ?= micromamba
CONDA_CREATE = $(MICROMAMBA) create --yes --quiet --override-channels --channel conda-forge

.PHONY: install-gazebo demo-gazebo

# The link is how `garden` finds it.
install-gazebo: $(VENV)/.installed $(GAZEBO)/preload/loopback.so
	ln -sfn "$(abspath $(GAZEBO))" "$(VENV)/gazebo"

# A window opens if there is a display; the gantry then moves slowly enough to watch.
demo-gazebo: install-gazebo
	$(VENV)/bin/garden run --world gazebo --bed thesis_a $(if $(DISPLAY),--set emulator.speed=20.0)

$(GAZEBO)/preload/loopback.so: src/garden_runtime/garden_runtime/gazebo/loopback.c $(GAZEBO)/.installed
	mkdir -p "$(@D)"
	$(CC) -shared -fPIC -O2 -o "$@" $<

# mesalib renders without a GPU. The transport's Python bindings are those of the next release,
# which speak Harmonic's protocol; they live apart so that its message files do not clash.
$(GAZEBO)/.installed:
	@command -v $(MICROMAMBA) >/dev/null || { \
	  echo "Gazebo is installed with micromamba, which was not found."; \
	  echo "Install micromamba and put it on PATH, or name mamba or conda:"; \
	  echo "  make install-gazebo MICROMAMBA=conda"; exit 1; } >&2
	$(CONDA_CREATE) --prefix "$(abspath $(GAZEBO))" "gz-sim8>=8.10" mesalib
	$(CONDA_CREATE) --prefix "$(abspath $(GAZEBO))/bindings" gz-transport14-python gz-msgs11-python
	touch $@
