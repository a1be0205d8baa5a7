PYTHON ?= python3
CLUSTER ?= embedded
K8S ?= 1.34
WORKERS ?= $(if $(DEFECT),0,2)
REPEAT ?= 1

BIN := .venv/bin
INSTALLED := .venv/installed
PYTEST = $(BIN)/pytest --numprocesses=$(WORKERS) --dist=worksteal --harness-kubernetes=$(K8S)

.PHONY: examples adoption e2e defects test lint setup tools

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

# Other people's controllers get a network with only loopback where Linux can give one, so downloads come first.
ISOLATED ?= $(if $(shell ci/isolated true 2>/dev/null && echo yes),ci/isolated)

examples: tools  ## the example projects; needs Go
	$(BIN)/pip install --quiet --constraint constraints.txt --requirement examples/kopf-operator/requirements.txt
	cd examples/go-operator && go mod download
	set -e; for example in examples/*/; do \
		$(ISOLATED) $(BIN)/pytest $$example --harness-kubernetes=$(K8S) $(ARGS); \
	done

adoption: tools  ## installs the last commit as a newcomer would, and runs what `kube-harness init` writes; needs Go
	ISOLATED=$(abspath $(ISOLATED)) ci/check-adoption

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
