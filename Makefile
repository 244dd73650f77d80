# The environment is several GB, mostly torch, so all checkouts share one outside them.
VENV ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/urbankg/venv
PYTHON ?= python3
WORKERS ?= 2

BIN := $(VENV)/bin
# What the environment was last installed from. Another checkout, or other needs, install again.
STAMP := $(VENV)/installed-from
ORIGIN := { pwd; cat pyproject.toml; }
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 POLARS_MAX_THREADS=1

# Holds even if another checkout takes the environment over in the middle of a run.
export PYTHONPATH := $(CURDIR)/src

.PHONY: demo test lint setup

demo: setup
	"$(BIN)/urbankg" demo
	@echo 'To get the urbankg command in this shell: . "$(BIN)/activate"'

test: setup
	$(ONE_THREAD) "$(BIN)/python" -m pytest -n $(WORKERS) --dist worksteal $(ARGS)

lint: setup
	"$(BIN)/ruff" check . scripts/neo4j
	"$(BIN)/ruff" format --check . scripts/neo4j
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

# uv is much quicker than pip, but reads none of pip's settings for mirrors, so pip stands by.
setup:
	@set -e; if ! $(ORIGIN) | cmp -s - "$(STAMP)" || ! test -x "$(BIN)/python"; then \
	  echo "Installing urbankg into $(VENV) ..."; \
	  test -x "$(BIN)/python" -a -x "$(BIN)/pip" || $(PYTHON) -m venv "$(VENV)"; \
	  { "$(BIN)/pip" install --quiet uv && \
	    "$(BIN)/uv" pip install --python "$(BIN)/python" --compile-bytecode --editable '.[dev]'; \
	  } || "$(BIN)/pip" install --editable '.[dev]'; \
	  "$(BIN)/python" -m compileall -q src; \
	  $(ORIGIN) > "$(STAMP)"; \
	fi
