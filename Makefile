PYTHON ?= python3
CLUSTER ?= embedded
K8S ?= 1.34
WORKERS ?= 2

BIN := .venv/bin
INSTALLED := .venv/installed
PYTEST = $(BIN)/pytest --numprocesses=$(WORKERS) --dist=worksteal --harness-kubernetes=$(K8S)

.PHONY: e2e test lint setup tools

e2e: $(INSTALLED)  ## the five failure modes, against the reference controller
	$(PYTEST) e2e --harness-cluster=$(CLUSTER) --alluredir=allure-results --clean-alluredir $(ARGS)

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
