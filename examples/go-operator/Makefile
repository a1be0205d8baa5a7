ENGINE ?= docker
PYTEST ?= pytest
CONTROLLER_GEN ?= go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0

.PHONY: build
build:
	go build -o bin/manager cmd/main.go

# Runs the tests, and tells how much of the manager they reached.
.PHONY: cover
cover:
	rm -rf cover
	$(PYTEST) e2e --harness-cover=cover
	go tool covdata percent -i=cover

.PHONY: image
image:
	CGO_ENABLED=0 GOOS=linux go build -o bin/manager ./cmd
	$(ENGINE) build --quiet --tag website/manager:dev .

# What these two write is committed, so a build needs only Go.
.PHONY: manifests
manifests:
	$(CONTROLLER_GEN) rbac:roleName=manager-role crd webhook paths=./... output:crd:artifacts:config=config/crd/bases

.PHONY: generate
generate:
	$(CONTROLLER_GEN) object paths=./...
