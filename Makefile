PYTHON ?= python3
BIN := .venv/bin
# The lock holds what is tested, on this platform. Elsewhere its releases may not exist, and pip chooses.
PLATFORM = $(shell $(PYTHON) -c 'import sys, sysconfig; print(sysconfig.get_platform(), *sys.version_info[:2])')
LOCKED = $(if $(filter linux-x86_64_3_11,$(subst $() ,_,$(PLATFORM))),--constraint requirements.lock)

.PHONY: check cluster-check demo gpu-check install lint lock test test-long truth

demo: install ## Search on Adult, in SQLite, and print the front.
	$(BIN)/hpo launch --study adult

check: lint ## Before a commit: lint and the quick tests.
	$(BIN)/pytest -n 2 --dist loadfile -m 'not slow and not long'

test: install
	$(BIN)/pytest -n 2 --dist worksteal

test-long: install ## The full-size runs behind the figures in the docs.
	$(BIN)/pytest -m long -s

truth: install ## Count how often each claim errs, in populations whose truth is known.
	$(BIN)/pytest tests/truth -m long -n 2 --dist worksteal

cluster-check: install ## Build the image, and follow docs/how-to/cluster.md on a cluster of one node.
	HPO_TESTS_REQUIRE=programs $(BIN)/pytest tests/cluster --exitfirst --verbose --durations=0

gpu-check: install ## On a machine with an NVIDIA GPU: the CUDA tests and the benchmarks, as one table.
	$(BIN)/python -m benchmarks.gpu

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

lock: ## After a change to the dependencies. Pins stay unless UPGRADE names them, as in UPGRADE="optuna timm".
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile pyproject.toml --quiet --all-extras --no-annotate \
		--python-version 3.11 --python-platform x86_64-manylinux_2_36 $(UPGRADE:%=--upgrade-package %) \
		--custom-compile-command 'make lock' --output-file requirements.lock

install: .venv/installed

.venv/installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(LOCKED) --editable '.[dev]'
	touch $@
