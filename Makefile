PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint installs matrix faults bench

demo: $(VENV)/.with-nothing
	$(BIN)/python examples/demo.py

test: $(VENV)/.with-dev
	$(BIN)/python -m pytest -q -rs -n auto $(ARGS)

lint: $(VENV)/.with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

installs: $(VENV)/.with-dev
	$(BIN)/python -m tests.installs

# The other Pythons, each on both loops, and the lowest versions that pyproject.toml allows. It needs the interpreters.
PYTHONS ?= python3.12 python3.13
matrix: $(VENV)/.with-dev
	ASYNCSCHED_TEST_LOOP=uvloop $(MAKE) test
	for python in $(PYTHONS); do \
		for loop in asyncio uvloop; do \
			ASYNCSCHED_TEST_LOOP=$$loop $(MAKE) test PYTHON=$$python VENV=.venv-$$(basename $$python) || exit; \
		done; \
	done
	$(MAKE) .venv-lowest/.with-dev VENV=.venv-lowest
	$(BIN)/python -m tests.lowest_versions > .venv-lowest/lowest.txt
	.venv-lowest/bin/python -m pip install -q -c .venv-lowest/lowest.txt -e ".[dev]"
	$(MAKE) test VENV=.venv-lowest

faults: $(VENV)/.with-dev
	$(BIN)/python -m tests.faults $(ARGS)

bench: $(VENV)/.with-dev $(VENV)/.with-bench
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.with-nothing: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@
