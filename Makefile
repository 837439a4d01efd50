PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
WITH_DEV := .venv/.installed-dev
PYTEST := $(BIN)/pytest --numprocesses=2 --dist=loadgroup --no-loadscope-reorder

.PHONY: train check test lint docs install

train: $(INSTALLED)
	$(BIN)/python scripts/train.py --algo maskable_ppo --env Portfolio-v0

check: lint
	$(PYTEST) -m "not slow and not gpu"

test: $(WITH_DEV)
	$(MAKE) --jobs=2 lint docs
	$(PYTEST)

lint: $(WITH_DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

docs: $(WITH_DEV)
	$(BIN)/sphinx-build --fail-on-warning --quiet --fresh-env docs build/docs

install: $(WITH_DEV)

$(INSTALLED): setup.cfg pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -c constraints.txt -e .
	touch $@

$(WITH_DEV): $(INSTALLED)
	$(BIN)/python -m pip install -c constraints.txt -e ".[dev]"
	touch $@
