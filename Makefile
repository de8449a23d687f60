PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test quick lint bench generate

# Serve the bundled policies over TLS. ARGS adds options, as in: make run ARGS="--port 9443"
run: .venv/runtime
	@$(BIN)/admit serve $(ARGS)

test: .venv/development
	$(BIN)/pytest $(ARGS)

# For everyday work: leaves out the tests that start a control plane or a server, and others that take seconds.
quick: .venv/development
	$(BIN)/pytest -q -n auto -m 'not cluster and not slow' $(ARGS)

lint: .venv/development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/admit lint --strict policies examples

# Needs Linux, two cores and wrk. ARGS picks benchmarks, as in: make bench ARGS=serve
bench: .venv/development
	$(BIN)/python -m benchmarks $(ARGS)

# The files that follow from the policy models and the bundled policies. Tests fail when they are stale.
generate: .venv/development
	$(BIN)/python tools/json_schemas.py
	$(BIN)/python tools/chart.py
	$(BIN)/admit policies -o markdown > docs/catalogue.md

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Admit needs Python 3.11 or newer: set PYTHON")'
	$(PYTHON) -m venv .venv

.venv/runtime: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/development: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ .venv/runtime
