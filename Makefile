TOOLS := $(CURDIR)/.tools
export PATH := $(TOOLS)/lint/bin:$(PATH)
# Cached findings hold absolute paths, so a cache shared with another checkout reports that one's files.
export GOLANGCI_LINT_CACHE := $(TOOLS)/lint-cache

PACKAGES := ./... ./test/...
CONCURRENT := ./internal/app ./internal/cli ./internal/dialer/... ./internal/rpc/... ./internal/sim/replay ./pkg/client ./services/...
# These read files outside their module, whose changes Go's cache of test results does not notice.
UNCACHED := ./test/docs ./test/mutants
PYTHON_SOURCE = $(shell find deploy examples services test/e2e/libraries test/e2e/launcher test/e2e/kuberay -name '*.py')

.PHONY: help build test soak e2e bench lint generate dist lint-tools

help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z0-9]+:.*## / { printf "%-9s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/tickscale.
	go build -o bin/tickscale ./cmd/tickscale

test: ## Run the unit tests and the whole-system simulation. Needs only Go and a C compiler, for -race.
	@# Vet is off because `make lint` runs it. Go's race detector can crash when two threads fire the timers of one
	@# synctest bubble, so it gets one thread. It finds races by their order, not by their overlap.
	CGO_ENABLED=1 go test $(TESTFLAGS) -vet=off -race -cpu 1 $(CONCURRENT)
	CGO_ENABLED=1 go test $(TESTFLAGS) -vet=off -race -cpu 1 ./test/system -run TestPromisesHoldUnderFaults
	@# The rest has no goroutines. The race detector allows only a few seeds, so the whole simulation runs here.
	go test $(TESTFLAGS) -vet=off $(filter-out $(shell go list $(CONCURRENT) $(UNCACHED)),$(shell go list $(PACKAGES)))
	go test $(TESTFLAGS) -vet=off -count=1 $(UNCACHED)

soak: ## Run the whole-system simulation on 10,000 seeds, and check that the tests catch each mutant.
	go test ./test/system -run 'TestPromisesHold|TestWasteIsBounded' -timeout 0 -seeds 10000
	go test -tags mutants ./test/mutants -count=1 -timeout 0

bench: ## Run the benchmarks of docs/performance.md, as root, on an otherwise idle machine.
	go test -run '^$$' -bench . ./pkg/plan ./internal/sim/replay
	go test -run '^$$' -bench . -benchtime 1x -timeout 60m ./internal/history/archive
	test/e2e/run.sh ../bench/loop ../bench/ray -bench . -benchtime 1x -timeout 60m

e2e: ## Run the tests against real parts, as root; SUITE=name runs one.
	test/e2e/run.sh $(SUITE)

lint: lint-tools ## Check formatting, types, layers, the generated code, and that the released API still holds.
	@unformatted=$$(gofmt -l cmd examples internal pkg services test tools); \
		test -z "$$unformatted" || { echo "gofmt would change: $$unformatted"; exit 1; }
	golangci-lint run $(PACKAGES)
	buf lint
	buf format --diff --exit-code proto
	scripts/check-generated.sh
	scripts/check-release.sh
	ruff check .
	ruff format --check .
	mypy $(PYTHON_SOURCE)

generate: lint-tools ## Regenerate the Go code from proto/.
	buf format -w proto
	buf generate

dist: ## Build release archives into dist/.
	scripts/dist.sh

lint-tools:
	@scripts/install-lint.sh
