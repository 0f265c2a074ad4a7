PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo install lint test test-long

demo: install ## Search on Adult, in SQLite, and print the front.
	$(BIN)/hpo launch --study adult --trials 32

test: install
	$(BIN)/pytest -n 2 --dist worksteal

test-long: install ## The full-size runs behind the figures in the docs.
	$(BIN)/pytest -m long -s

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
