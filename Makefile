PYTHON ?= python3
CLUSTER ?= embedded
K8S ?= 1.34
WORKERS ?= $(if $(DEFECT),0,2)
REPEAT ?= 1

BIN := .venv/bin
INSTALLED := .venv/installed
PYTEST = $(BIN)/pytest --numprocesses=$(WORKERS) --dist=worksteal --harness-kubernetes=$(K8S)

.PHONY: e2e defects test lint setup tools

e2e: $(INSTALLED)  ## the five failure modes, against the reference controller
	$(PYTEST) e2e --harness-cluster=$(CLUSTER) --harness-checks=all \
		--alluredir=allure-results --clean-alluredir $(DEFECT:%=--defect=%) $(ARGS)

# Four defects show only as a wait that times out. Simulated nodes are quick, so there the wait can be short.
defects: $(INSTALLED)  ## each defect against the scenario that must catch it
	$(BIN)/python -m e2e.defects --numprocesses=$(WORKERS) --dist=worksteal --harness-kubernetes=$(K8S) \
		--harness-cluster=$(CLUSTER) $(if $(filter embedded,$(CLUSTER)),--harness-timeout=10) \
		--defect-repeat=$(REPEAT) $(ARGS)

test: $(INSTALLED)  ## the harness's own tests
	$(PYTEST) tests $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: $(INSTALLED)

tools: $(INSTALLED)  ## fills the tool cache, ahead of a run with no network
	$(BIN)/python -m harness.host.tools $(K8S)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@
