TOOLS := $(CURDIR)/.tools
export PATH := $(TOOLS)/lint/bin:$(PATH)

.PHONY: build generate e2e

build: ## Build bin/tickscale.
	go build -o bin/tickscale ./cmd/tickscale

generate: ## Regenerate the Go code from proto/.
	buf format -w proto
	buf generate

e2e: ## Run the end-to-end tests; SUITE=name runs one.
	test/e2e/run.sh $(SUITE)
