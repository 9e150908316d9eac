# Variables that can be set on the command line. docs/contributing.md describes them.
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
IMAGE ?= localhost/sorsa:$(VERSION)
IMAGE_PLATFORMS ?= linux/$(shell go env GOARCH)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
RACE ?=

modules := . e2e/cluster hack/release
tags := node,soak
# The compiler then collects garbage only when it must, which saves much of a first build's time.
build := GOGC=off GOMEMLIMIT=1GiB go build
release := go -C hack/release run .
# No cached results: go test cannot see that a program which a test builds has changed.
# No vet: lint runs all of it, and here it would analyze every dependency again.
# The end-to-end tests mostly wait, so more of them run at once than there are cores.
test := go test -count=1 -vet=off -timeout=30m -parallel=4
# These packages share nothing between goroutines, so the race detector would only slow them.
sequential := /internal/core/|/simulation$$|/operator/internal/render$$|/repo/edit|/cli/scaffold

.DEFAULT_GOAL := build
.PHONY: build demo unit test test-node soak bench pictures lint generate tidy image dist cluster help

build: ## Build sorsa and sorsa-operator into bin/
	$(build) -o bin/ ./cmd/...

demo: ## Run sorsa on a local cluster, until Ctrl-C
	$(build) -o bin/ ./cmd/... ./e2e/demo
	bin/demo $(ARGS)

unit: ## Run the tests that need no cluster
	go test -vet=off $(RACE) $(ARGS) $$(go list ./... | grep -v /e2e/)

test: cluster ## Run the unit and end-to-end tests
	$(test) $(ARGS) $$(go list ./... | grep -E '$(sequential)')
	$(test) $(RACE) $(ARGS) $$(go list ./... | grep -vE '$(sequential)')
	cd hack/release && $(test) $(ARGS) ./...

test-node: cluster ## Run the tests that need real pods (root on Linux)
	$(test) -tags=node $(ARGS) ./e2e/node/...

soak: cluster ## Run the long randomized tests
	$(test) -timeout=0 -tags=soak -run=Soak $(ARGS) ./...

bench: ## Measure the built programs
	go run ./e2e/bench $(ARGS)

pictures: ## Retake the manual's pictures of the console (needs chromium)
	@set -e; dir=$$(mktemp -d); \
	$(test) ./e2e/console -run 'TestEveryPage|TestTheGrid|TestARollout|TestACanary' -args -pictures $$dir; \
	cp $$dir/fleet-1200-light.png docs/images/console.png; \
	cp $$dir/commit-1200-light.png docs/images/console-commit.png; \
	cp $$dir/environments-1200-light.png docs/images/console-environments.png; \
	cp $$dir/waves-1280-light.png docs/images/console-waves.png; \
	cp $$dir/canary-1280-light.png docs/images/console-canary.png; \
	rm -r $$dir

lint: ## Run go vet and golangci-lint on every module and build tag
	@set -e; for module in $(modules); do \
		echo "lint $$module"; \
		(cd $$module && go vet -tags=$(tags) ./... && golangci-lint run --build-tags=$(tags)); \
	done

generate: ## Rewrite the generated files
	go generate ./...

tidy: ## Tidy every go.mod
	@set -e; for module in $(modules) e2e/cloudnativepg; do go -C $$module mod tidy $(ARGS); done

image: ## Write the container image to dist/sorsa-image.tar; PUSH=1 also pushes it to IMAGE
	$(release) image --version='$(VERSION)' --platforms='$(IMAGE_PLATFORMS)' --name='$(IMAGE)' \
		--output='$(CURDIR)/dist/sorsa-image.tar' $(if $(PUSH),--push='$(PUSH)')

dist: ## Write release archives and their checksums to dist/
	$(release) dist --version='$(VERSION)' --platforms='$(PLATFORMS)' --output='$(CURDIR)/dist'

cluster:
	@go run ./e2e/internal/prepare

help: ## List these commands
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-10s %s\n", $$1, $$2 }' Makefile
