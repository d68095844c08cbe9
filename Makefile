# make setup PYTHON=python3.12 picks another Python, and VENV=FOLDER another environment.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready

.PHONY: setup demo test test-fast lint benchmark gpu-check gpu-pack

setup: $(READY)

# xtcocotools has no wheel for Python 3.12, and its source builds only with its build tools already in place.
$(READY): pyproject.toml awapose_ext/compat/_ext.py
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info[:2] in ((3, 11), (3, 12)) else "Python 3.11 or 3.12 is needed: make setup PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --upgrade pip
	if $(BIN)/python -c 'import sys; sys.exit(sys.version_info < (3, 12))'; then \
		$(BIN)/python -m pip install 'numpy>=2' cython 'setuptools<81' wheel && \
		$(BIN)/python -m pip install --no-build-isolation --no-cache-dir xtcocotools; \
	fi
	$(BIN)/python -m pip install --editable '.[dev,labs,vitpose]'
	touch $@

demo: setup
	$(BIN)/awapose demo

test: setup
	$(BIN)/python -m pytest

test-fast: setup
	$(BIN)/python -m pytest -m "not slow"

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: setup
	$(BIN)/python tools/benchmark.py

gpu-check: setup
	$(BIN)/python tools/gpu_check.py $(ARGS)

gpu-pack: setup
	$(BIN)/python tools/gpu_pack.py make
