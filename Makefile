PYTHON ?= python3
BIN := .venv/bin
INSTALLED_FROM := pyproject.toml constraints.txt nikcore/_sweeps.c
IN_PARALLEL := --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-browser test-encoders test-lowest lint install

demo: .venv/.installed
	$(BIN)/nik compare wine

# Each core runs tests of its own, so the libraries get one thread. Tests of threads ask for more.
test: .venv/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest $(IN_PARALLEL)

# Needs chromium on the PATH.
test-browser: .venv/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest tests/browser

# Installs PyTorch, and downloads three models from the Hugging Face hub (700 MB).
test-encoders: .venv/.installed-dev
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[encoders]'
	$(BIN)/pytest tests/pretrained

# In an environment of its own, with the lowest versions that pyproject.toml allows. PYTHON chooses the interpreter.
test-lowest:
	PYTHON=$(PYTHON) .ci/test-lowest $(IN_PARALLEL)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/.installed

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "nik needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.installed: $(INSTALLED_FROM) | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/.installed-dev: $(INSTALLED_FROM) | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dask,delta,peers,dev]'
	@touch $@ .venv/.installed
