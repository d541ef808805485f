PYTHON ?= python3
VENV ?= .venv
WORKERS ?= auto
BIN := $(VENV)/bin
INTEGRATIONS := .cache/integrations
CREWAI := .cache/crewai
MORE_FRAMEWORKS := .cache/more-frameworks
LOWEST := .cache/lowest
# Without the two slowest files, which `make test` runs.
RECORDING_TESTS := tests/exporters tests/instrumentations tests/limits tests/tracer tests/cli/test_run.py \
	tests/prompts/test_live.py --ignore tests/tracer/test_memory.py --ignore tests/exporters/test_exits.py
# Libraries import several times faster with their bytecode cached.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo demo-local prove try-local study test test-integrations test-lowest test-packaging lint lint-page docs graph benchmarks

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "tollgraph needs Python 3.11+: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv

$(VENV)/ready: pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(VENV) --constraint constraints.txt --editable '.[dev]'
	@touch $@

$(INTEGRATIONS)/ready: REQUIREMENTS := tests/integrations/requirements.txt
$(CREWAI)/ready: REQUIREMENTS := tests/integrations/requirements-crewai.txt
$(MORE_FRAMEWORKS)/ready: REQUIREMENTS := tests/integrations/requirements-more-frameworks.txt
$(INTEGRATIONS)/ready $(CREWAI)/ready $(MORE_FRAMEWORKS)/ready: pyproject.toml $(wildcard tests/integrations/requirements*.txt) | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D) --editable . --requirement $(REQUIREMENTS)
	@touch $@

# The floors are worked out alone, since a resolver would raise them to suit the test tools.
$(LOWEST)/ready: pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(@D)
	$(BIN)/uv pip compile --quiet --python $(@D) --resolution lowest-direct --no-deps pyproject.toml > $(@D)/floors.txt
	grep -E '^(anthropic|openai)==' constraints.txt >> $(@D)/floors.txt
	$(BIN)/uv pip install --quiet --python $(@D) --constraint $(@D)/floors.txt --editable '.[test]'
	@touch $@

# Runs the support example against a scripted model, and prints its report.
demo: $(VENV)/ready
	@rm -rf .cache/demo
	$(BIN)/python -m examples.support --store .cache/demo
	$(BIN)/tollgraph report --store .cache/demo

# The same against a real local model. It needs micromamba, and downloads about 2 GB.
demo-local: $(VENV)/ready
	$(BIN)/python -m examples.support.local

# `try` between two real local models, checked against a direct run of both. It needs what demo-local does.
try-local: $(VENV)/ready
	$(BIN)/python -m examples.support.local.moving

# Takes an unedited deepagents app from a trace to a rollout, against a scripted model.
prove: $(INTEGRATIONS)/ready
	@rm -rf .cache/prove
	$(INTEGRATIONS)/bin/python -m examples.oncall .cache/prove

study: $(VENV)/ready
	$(BIN)/python -m examples.study

test: $(VENV)/ready
	$(BIN)/pytest -q -n $(WORKERS) --ignore tests/integrations --ignore tests/packaging

test-integrations: $(INTEGRATIONS)/ready $(CREWAI)/ready $(MORE_FRAMEWORKS)/ready
	$(MORE_FRAMEWORKS)/bin/pytest -q --disable-warnings tests/integrations/more_frameworks
	$(CREWAI)/bin/pytest -q --disable-warnings tests/integrations/test_crewai*.py tests/integrations/test_labels.py
	$(INTEGRATIONS)/bin/pytest -q --disable-warnings -n $(WORKERS) tests/integrations

# The recording tests, at the lowest versions that pyproject.toml allows.
# Left out, since they fail for the libraries' own reasons: OpenTelemetry 1.34 imports asyncio at start-up,
# and at these versions openai can misread its first answers if many threads parse them at once.
test-lowest: $(LOWEST)/ready
	$(LOWEST)/bin/pytest -q --disable-warnings -n $(WORKERS) $(RECORDING_TESTS) \
		-k 'not start_up_loads_nothing_heavy and not fifty_requests_at_once'

# Builds and installs tollgraph-slim, so it needs a package index.
test-packaging: $(VENV)/ready
	$(BIN)/pytest -q tests/packaging

lint: $(VENV)/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-page:
	npm install --no-package-lock --silent
	npm run --silent lint

# Writes the generated parts of docs/reference.
docs: $(VENV)/ready
	$(BIN)/python docs/generate.py

graph: $(VENV)/ready
	$(BIN)/tollgraph report tollgraph/cli/demo.jsonl.gz -o docs/graph.svg

benchmarks: $(VENV)/ready
	$(BIN)/python -m benchmarks
