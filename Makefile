PYTHON_VERSION := $(file < .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
VENV_MARKER := $(VENV)/.python-$(PYTHON_VERSION)
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
INTERFACES := $(wildcard src/garden_msgs/*/*.msg src/garden_msgs/*/*.srv src/garden_msgs/*/*.action)

.PHONY: install install-dev demo demo-survey test lint bench

install: $(VENV)/.installed

install-dev: $(VENV)/.installed-dev

demo: install
	$(BIN)/garden run --bed thesis_b --days 100

demo-survey: install
	$(BIN)/garden survey run

test: install-dev
	$(BIN)/python -m pytest

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# DATA names a directory with the real photos, growth curves and fields; see docs/benchmarks.md.
bench: install-dev
	$(BIN)/python benchmarks/all.py $(if $(DATA),--data "$(DATA)")

# An environment of another version of Python is replaced. PYTHON names the interpreter to use.
$(VENV_MARKER):
	@python=$$(PYTHON="$(PYTHON)" scripts/find_python) && \
	  "$$python" -m venv $(if $(wildcard $(VENV)/pyvenv.cfg),--clear) $(VENV)
	@touch $@

$(VENV)/.installed: pyproject.toml constraints.txt $(INTERFACES) $(VENV_MARKER)
	@echo "Installing Polygarden and building its messages; this takes a few minutes."
	$(PIP) --editable .
	$(BIN)/python -m garden_bringup.precompile
	touch $@

$(VENV)/.installed-dev: requirements-dev.txt $(VENV)/.installed
	$(PIP) --requirement requirements-dev.txt
	touch $@

include gazebo.mk
