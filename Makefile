# With torch the environment is several GB, so all checkouts share one outside them.
VENV ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/urbankg/venv
WORKERS ?= 2

BIN := $(VENV)/bin
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 POLARS_MAX_THREADS=1

# Holds even if another checkout takes the environment over in the middle of a run.
export PYTHONPATH := $(CURDIR)/src

.PHONY: demo test lint setup

demo:
	@scripts/setup "$(VENV)"
	"$(BIN)/urbankg" demo
	@echo 'To get the urbankg command in this shell: . "$(BIN)/activate"'

test: setup
	$(ONE_THREAD) PYTHONDONTWRITEBYTECODE= "$(BIN)/python" -m pytest -n $(WORKERS) --dist worksteal $(ARGS)

lint: setup
	"$(BIN)/ruff" check . scripts/neo4j
	"$(BIN)/ruff" format --check . scripts/neo4j
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

setup:
	@scripts/setup "$(VENV)" dev,torch
