PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
WITH_DEV := .venv/.installed-dev

.PHONY: train test install

train: $(INSTALLED)
	$(BIN)/python scripts/train.py --algo maskable_ppo --env Portfolio-v0

test: $(WITH_DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses=2 --dist=loadfile --no-loadscope-reorder

install: $(WITH_DEV)

$(INSTALLED): setup.cfg pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -c constraints.txt -e .
	touch $@

$(WITH_DEV): $(INSTALLED)
	$(BIN)/python -m pip install -c constraints.txt -e ".[dev]"
	touch $@
