PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet -c constraints.txt

.PHONY: demo test stress lint bench

demo: .venv/.installed
	@$(BIN)/arena demo
	@echo "First put arena on your PATH: . $(BIN)/activate"

test: .venv/.installed
	@$(BIN)/python -m compileall -q arena
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet -n 2

stress: .venv/.installed
	ARENA_TEST_KILLS=200 ARENA_TEST_EXAMPLES=10000 $(BIN)/pytest --quiet -n 2 tests/test_crashes.py tests/test_fuzz.py

lint: .venv/.installed .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed .venv/.bench
	$(INSTALL) --no-deps kaggle-environments # ConnectX needs few of its many dependencies
	$(BIN)/python benchmarks/run.py

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) -e ".[test]"
	@$(BIN)/python -m compileall -q arena
	@touch $@

.venv/.lint .venv/.bench: .venv/.%: .venv/.installed
	$(INSTALL) -e ".[$*]"
	@touch $@
