PYTHON ?= python3
K8S ?= 1.34
# On kind, two workers run eight nodes, for which Linux's default of 128 inotify instances is too few.
FEW_INOTIFY := $(shell [ "$$(cat /proc/sys/fs/inotify/max_user_instances 2>/dev/null || echo 512)" -ge 160 ] || echo yes)
WORKERS ?= $(if $(or $(DEFECT),$(and $(filter kind,$(CLUSTER)),$(FEW_INOTIFY))),0,2)
REPEAT ?= $(if $(filter soak,$(MAKECMDGOALS)),20,1)
RESULTS ?= allure-results

# The first container engine that answers, looked for only by the targets that can use one.
ifneq ($(filter e2e defects compatibility test-kind kind-short example-on-kind image bench soak,$(or $(MAKECMDGOALS),e2e)),)
ENGINES := $(or $(KIND_EXPERIMENTAL_PROVIDER),docker podman)
ENGINE := $(firstword $(foreach each,$(ENGINES),$(shell $(each) ps >/dev/null 2>&1 && echo $(each))))
endif
WHY := $(if $(CLUSTER),CLUSTER says so,$(if $(ENGINE),$(ENGINE) answers,no container engine answers))
CLUSTER ?= $(if $(ENGINE),kind,embedded)
FOR_CLUSTER = say-cluster $(if $(filter kind,$(CLUSTER)),image) $(INSTALLED)

# As an image needs it, so that every build of the Go example shares one cache.
export CGO_ENABLED := 0
# Or each of the many pytest processes would compile the harness anew.
unexport PYTHONDONTWRITEBYTECODE

BIN := .venv/bin
INSTALLED := .venv/installed
PYTEST = $(BIN)/pytest --numprocesses=$(WORKERS) --dist=worksteal --harness-kubernetes=$(K8S)

.PHONY: corpus e2e defects report summary sweep sweep-short sweep-bucket sweep-correct planted explore test test-kind kind-short test-browser examples \
	example-needs example-on-kind field compatibility adoption bench soak lint setup tools image say-cluster

e2e: $(FOR_CLUSTER)  ## the five failure modes, against the reference controller
	$(PYTEST) e2e --harness-cluster=$(CLUSTER) --harness-checks=all \
		--alluredir=allure-results --clean-alluredir $(DEFECT:%=--defect=%) $(ARGS)

# Four defects show only as a wait that times out. Simulated nodes are quick, so there the wait can be short.
defects: $(FOR_CLUSTER)  ## each defect against the scenario that must catch it
	$(BIN)/python -m e2e.defects --numprocesses=$(WORKERS) --dist=worksteal --harness-kubernetes=$(K8S) \
		--harness-cluster=$(CLUSTER) $(if $(filter embedded,$(CLUSTER)),--harness-timeout=10) \
		--defect-repeat=$(REPEAT) $(ARGS)

report:  ## one Allure page from the results under RESULTS; needs Node.js
	@$(PYTHON) ci/report allure-report $(RESULTS)

test-browser: $(INSTALLED)  ## the timeline page and the Allure report in a browser; needs Chromium and Node.js
	$(BIN)/pytest tests -m browser --harness-kubernetes=$(K8S) $(ARGS)

# The reference controller retries within a second, so its alarms need not wait out the usual time for recovery.
SWEEP = $(BIN)/python -m e2e.planted --numprocesses=1 --harness-kubernetes=$(K8S) --harness-recovery=5 --exitfirst
ON_CORRECT = --faults=all --numprocesses=$(WORKERS) --harness-kubernetes=$(K8S) $(ARGS)

sweep: $(INSTALLED)  ## the sweep finds the failure modes and planted bugs from happy-path tests; REPEAT= replays each so often
	$(SWEEP) --replays=$(REPEAT) --alluredir=artifacts/sweep/allure-results $(ARGS)

sweep-short: $(INSTALLED)  ## one of them
	$(SWEEP) --bug=stale-progress-deadline $(ARGS)

sweep-bucket: $(INSTALLED)  ## faults on calls find the bucket example's two bugs, and nothing in their fix
	$(PYTEST) tests/network -m planted --numprocesses=0 $(ARGS)

sweep-correct: tools  ## on correct controllers, ours and Kubernetes' own, where any alarm is to be looked into
	$(BIN)/kube-harness sweep e2e -m happy_path $(ON_CORRECT)
	$(ISOLATED) $(BIN)/kube-harness sweep examples/kubernetes-controllers $(ON_CORRECT)

planted: tools  ## each kind of fault finds its planted bug, and nothing in the fix; REPEAT= finds each so often
	$(ISOLATED) $(BIN)/python -m pytest -p e2e.planted.table e2e/planted/shops/happy_paths.py --numprocesses=$(WORKERS) \
		--dist=worksteal --harness-kubernetes=$(K8S) --harness-recovery=3 --replays=$(REPEAT) --verbose $(ARGS)

corpus: tools  ## records the runs that tests/oracle scores the comparison on; ARGS= names tables of its cases.toml
	$(ISOLATED) $(BIN)/python -m tests.oracle.recording $(ARGS)

explore: $(INSTALLED)  ## with no test written, explore finds four planted bugs, and nothing in their fix
	$(PYTEST) tests/search -m planted --verbose $(ARGS)

test: $(INSTALLED)  ## the harness's own tests
	$(PYTEST) tests $(ARGS)

# One process, since some of them count the engine's containers.
test-kind: image $(INSTALLED)  ## those that need a container engine, parity with real kubelets among them
	$(PYTEST) tests -m kind --harness-cluster=kind --numprocesses=0 $(ARGS)

kind-short: image $(INSTALLED)  ## the happy paths on kind, and a host process's calls to real pods
	$(PYTEST) e2e -m happy_path --harness-cluster=kind --harness-checks=all --numprocesses=0 $(ARGS)
	$(PYTEST) tests/network/test_on_kind.py -m kind --harness-cluster=kind --numprocesses=0 $(ARGS)

bench: $(if $(ENGINE),image) $(INSTALLED)  ## each cost beside its baseline; ARGS= picks rows by a word of their name
	K8S=$(K8S) $(BIN)/python -m benchmarks $(ARGS)

soak: $(FOR_CLUSTER)  ## the scenarios and the defects, REPEAT times each, in random order and on a busy machine
	ci/busy $(PYTEST) e2e --harness-cluster=$(CLUSTER) --harness-checks=all --quiet \
		--count=$(REPEAT) --random-order --random-order-bucket=global $(ARGS)
	ci/busy $(MAKE) --no-print-directory defects CLUSTER=$(CLUSTER) REPEAT=$(REPEAT)

image:  ## the reference controller's image; BASE_IMAGE= replaces the Dockerfile's own
	@test -n "$(ENGINE)" || { echo "kind needs a container engine. Start Docker or Podman, or use CLUSTER=embedded." >&2; exit 1; }
	$(ENGINE) build --quiet $(BASE_IMAGE:%=--build-arg BASE_IMAGE=%) --tag kube-harness/reference:dev reference

summary:  ## allure-results/ as a Markdown table, for a CI job's summary
	@$(PYTHON) ci/summary.py $(RESULTS)

say-cluster:
	@echo "Testing on the $(CLUSTER) cluster, Kubernetes $(K8S), because $(WHY)."

# Other people's controllers get a network with only loopback where Linux can give one, so downloads come first.
ISOLATED ?= $(if $(shell ci/isolated true 2>/dev/null && echo yes),ci/isolated)

example-needs: tools
	$(BIN)/pip install --quiet --constraint constraints.txt --requirement examples/kopf-operator/requirements.txt
	cd examples/go-operator && go mod download

examples: example-needs sweep-bucket  ## the example projects; needs Go
	set -e; for example in examples/*/; do \
		$(ISOLATED) $(BIN)/pytest $$example --harness-kubernetes=$(K8S) $(ARGS); \
	done
	$(ISOLATED) $(BIN)/pytest tests -m go

example-on-kind: $(INSTALLED)  ## the Go example in its own Deployment, webhooks and all
	$(MAKE) --directory examples/go-operator image ENGINE=$(ENGINE)
	$(PYTEST) examples/go-operator --harness-cluster=kind --numprocesses=0 $(ARGS)

# The examples and the sweep's files use the embedded cluster, whatever CLUSTER says. On kind, one cluster runs at a time.
compatibility: say-cluster example-needs  ## the releases' scenarios, examples, samples and files; needs Go and git
ifeq ($(CLUSTER),kind)
	git archive 27e9c32:reference | $(ENGINE) build --quiet $(BASE_IMAGE:%=--build-arg BASE_IMAGE=%) \
		--tag kube-harness/reference:released -
endif
	ISOLATED=$(abspath $(ISOLATED)) $(PYTEST) tests/compatibility -m compatibility --harness-cluster=$(CLUSTER) \
		$(if $(filter kind,$(CLUSTER)),--numprocesses=0) $(ARGS)

field: tools  ## public operators, run with no way out; FIELD= is the folder with their checkouts and programs
	@test -d "$(FIELD)" || { echo "Name the operators' folder with FIELD=DIR. See docs/contributing/field.md." >&2; exit 2; }
	FIELD="$(FIELD)" ci/isolated $(BIN)/pytest field -m '' --harness-kubernetes=$(K8S) $(ARGS)

adoption: tools  ## installs the last commit as a newcomer would, and runs what `kube-harness init` writes; needs Go
	ISOLATED=$(abspath $(ISOLATED)) ci/check-adoption

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -c 'import benchmarks.__main__'
	"$$($(BIN)/python -c 'from harness.host import tools; print(tools.find("actionlint", "$(K8S)"))')"

setup: $(INSTALLED)

tools: $(INSTALLED)  ## fills the tool cache, ahead of a run with no network; BUILD=1 builds what is missing with Go
	$(BIN)/kube-harness tools --kubernetes=$(K8S) $(if $(BUILD),--build)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@
