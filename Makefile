SHELL := bash
.SHELLFLAGS := -euo pipefail -c

MODULES := . propagate/operator examples/controller test/e2e
# KUBERNETES is the version of the API servers. If it is empty, tool.sh chooses.
KUBERNETES =
BENCH = -run '^$$' -bench . -benchtime 1x -timeout 1h
WITH_SERVERS = export KUBEBUILDER_ASSETS && KUBEBUILDER_ASSETS=$$(test/scripts/tool.sh kubernetes $(KUBERNETES)) &&
PROGRESS = test/scripts/progress.sh
# TESTFLAGS goes to each go test, through the shell, as in: make test TESTFLAGS="-json -run 'Hook|Slip'"
TESTFLAGS =
# Go's test cache cannot see the programs that these tests build, so -count turns it off.
E2E = go -C test/e2e test -count 1 -p 2 -timeout 30m $(TESTFLAGS)
# These packages test the running loop, so they and their programs get the race detector.
LOOP_PACKAGES = controller|operator
E2E_PACKAGES = go -C test/e2e list ./...

# Tests and servers trade memory for time, and do not linger at their exit.
test%: export GOGC ?= 400
test%: export GORACE ?= atexit_sleep_ms=0

.PHONY: help
help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "%-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

# The tests on real servers often wait. The others have no deadlines, so they get the time that is left.
.PHONY: test
test: ## Run every test.
	@$(MAKE) --no-print-directory -j 2 test-e2e test-unit NICE="nice -n 19"

# These tests mostly hand over between goroutines, which costs a quarter less on one thread.
.PHONY: test-unit
test-unit: ## Run the tests that need only Go.
	@$(PROGRESS) "the library's tests" $(NICE) go test -race -cpu 1 $(TESTFLAGS) ./...
	@$(PROGRESS) "the allocation counts" $(NICE) go test -run Allocates $(TESTFLAGS) ./propagate ./propagate/fleet
	@$(PROGRESS) "the operator's tests" $(NICE) go -C propagate/operator test -race -cpu 1 $(TESTFLAGS) ./...
	@$(PROGRESS) "the controller's tests" $(NICE) go -C examples/controller test -race $(TESTFLAGS) ./...

.PHONY: test-e2e
test-e2e: ## Run the tests on real API servers, which it installs.
	@$(WITH_SERVERS) $(PROGRESS) "the running loop on real servers" $(E2E) -race $$($(E2E_PACKAGES) | grep -E '/($(LOOP_PACKAGES))$$')
	@$(WITH_SERVERS) $(PROGRESS) "the other tests on real servers" $(E2E) $$($(E2E_PACKAGES) | grep -vE '/($(LOOP_PACKAGES))$$')

.PHONY: test-oldest
test-oldest: KUBERNETES = 1.29.4
test-oldest: ## Run the tests on real API servers of the oldest supported Kubernetes.
	@$(WITH_SERVERS) $(PROGRESS) "the tests on Kubernetes $(KUBERNETES)" $(E2E) ./...

.PHONY: test-newest
test-newest: ## Run the library's tests with the newest supported client-go.
	@$(PROGRESS) "the library's tests with the newest client-go" test/scripts/newest.sh

.PHONY: cover
cover: ## Print the library's statement coverage without real servers, and fail below 90%.
	test/scripts/cover.sh

.PHONY: lint
lint: ## Check formatting, go.mod files, go vet and golangci-lint in every module.
	@unformatted=$$(gofmt -l .); [ -z "$$unformatted" ] || { echo "needs gofmt: $$unformatted"; exit 1; }
	linter=$$(test/scripts/tool.sh golangci-lint)/golangci-lint; for module in $(MODULES); do \
		(cd $$module && go mod tidy -diff && go vet ./... && "$$linter" run ./...); \
	done

.PHONY: apidiff
apidiff: ## Fail if the public API has changed incompatibly since test/api.
	test/scripts/apidiff.sh check

.PHONY: api-baseline
api-baseline: ## Record the present public API in test/api. A break needs its line in CHANGELOG.md first.
	test/scripts/apidiff.sh record

.PHONY: soak
soak: ## Run the simulations for much longer.
	go test ./test/simulation -run '^TestSimulation$$' -v -timeout 1h -simulation.steps 100000
	go test ./propagate/fleet/internal/simulation -v -timeout 1h -simulation.runs 2000
	go test ./test/simulation/rollouts ./test/simulation/mishaps ./test/simulation/parity ./test/simulation/moves ./test/simulation/revisions -v -timeout 1h -simulation.runs 300

.PHONY: fuzz
fuzz: ## Fuzz the reader, the overrides and the variables, for three minutes each.
	go test ./listutil -run '^$$' -fuzz '^FuzzRead$$' -fuzztime 3m
	go test ./federate -run '^$$' -fuzz '^FuzzOverrides$$' -fuzztime 3m
	go test ./federate -run '^$$' -fuzz '^FuzzVariablesAndPointers$$' -fuzztime 3m

.PHONY: bench
bench: ## Measure speed and scale, as docs/performance.md describes.
	go test -p 1 ./propagate ./propagate/fleet ./propagate/internal/codec $(BENCH)
	go -C examples/controller test ./internal/hub $(BENCH)
	$(WITH_SERVERS) go -C test/e2e test -p 1 ./bench ./records ./controller $(BENCH)

.PHONY: demo
demo: ## Run a hub, three members and the controller on loopback.
	@$(PROGRESS) "building the demo" go -C test/e2e build -buildvcs=false -o ../../bin/run-demo ./demo
	@$(WITH_SERVERS) exec bin/run-demo
