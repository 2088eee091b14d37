GOLANGCI_LINT ?= golangci-lint
# By default, shrinking one new input may take the whole minute.
FUZZ = go test -run '^$$' -fuzztime 1m -fuzzminimizetime 20x -fuzz

VERSION ?= $(shell git describe --tags --match 'v*' --always --dirty 2>/dev/null)
REVISION ?= $(shell git rev-parse HEAD 2>/dev/null)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
# podman and buildah work too.
DOCKER ?= docker
IMAGE ?= jobherald:dev
# The last release.
EARLIER ?= c6e2ec1

# A tier is a folder under test/ that `make test` leaves out. Each gets a target test-NAME, which .ci/run calls.
TIERS = $(notdir $(wildcard $(addprefix test/,compat deploy alertmanager browser e2e disruption workloads tutorial load chaos bench node)))
TIER_TARGETS = $(addprefix test-,$(TIERS))
PARALLEL_e2e = 6
# All but a few of these wait for their turn on one control plane.
PARALLEL_disruption = 16
PARALLEL_workloads = 16
# No cache: Go cannot see that tests run the binary. No vet: `make lint` does that. ARGS='-run NAME -v' picks one test.
GO_TEST = go test -count=1 -vet=off -timeout 40m
# By default a program with the race detector sleeps for a second before it exits.
GO_TEST_RACE = GORACE=atexit_sleep_ms=0 $(GO_TEST) -race

.PHONY: build image dist manifest demo test $(TIER_TARGETS) test-upgrade test-all list-tiers chaos bench fuzz lint

build:
	go build -o bin/ ./cmd/jobherald

image:
	$(DOCKER) build --build-arg VERSION=$(VERSION) --build-arg REVISION=$(REVISION) --tag $(IMAGE) $(ARGS) .

dist:
	deploy/dist.sh "$(VERSION)" "$(REVISION)" $(PLATFORMS)

# Writes the manual's command pages, the config's part of the chart's values schema, its list of presets, the chart's copy of the admission policy, and deploy/manifest/jobherald.yaml.
manifest:
	go test ./cmd -count=1 -run IsCurrent -update
	go test ./test/deploy -count=1 -run IsCurrent -update

demo:
	@echo "==> Compiling the demo (the first time takes a few minutes)"
	@go build -o bin/demo ./test/demo
	@exec bin/demo $(ARGS)

# Every package that is in no tier, so a new one cannot be left out.
test:
	$(GO_TEST_RACE) -parallel 4 $$(go list ./... | grep -Ev $(foreach tier,$(TIERS),-e '/test/$(tier)(/|$$)')) $(ARGS)

# These tiers have the race detector. Their tests mostly wait, so more run at once than there are cores.
test-e2e test-disruption: test-%:
	$(GO_TEST_RACE) -parallel $(PARALLEL_$*) ./test/$*/... $(ARGS)

# The other tiers measure, or only drive other programs.
$(filter-out test-e2e test-disruption test-node,$(TIER_TARGETS)): test-%:
	$(GO_TEST) $(addprefix -parallel ,$(PARALLEL_$*)) ./test/$*/... $(ARGS)

# Real containers: needs Linux, root and the packages that .ci/run installs.
test-node:
	$(GO_TEST) -tags node -parallel 64 ./test/node/... $(ARGS)

# `helm upgrade` from EARLIER to the checkout, under load. It needs what test-node does, PostgreSQL and the git history.
test-upgrade:
	earlier=$$(mktemp -d) && trap 'rm -rf "$$earlier"' EXIT && \
		git archive $(EARLIER) | tar -x -C "$$earlier" && CGO_ENABLED=0 go -C "$$earlier" build -trimpath -o bin/ ./cmd/jobherald && \
		$(GO_TEST) -tags node,upgrade -parallel 4 ./test/node -run '^TestUpgrade' -earlier "$$earlier" $(ARGS)

# Everything that needs no root.
test-all: test $(filter-out test-node,$(TIER_TARGETS))

list-tiers:
	@echo $(TIERS)

chaos:
	go run ./test/chaos $(ARGS)

bench:
	$(if $(ARGS),,go test ./watcher/daemon -run '^$$' -bench RulesAndDispatcher -cpu 1 -count 3)
	go run ./test/bench $(ARGS)

fuzz:
	$(FUZZ) FuzzLoad ./watcher/internal/ledger
	$(FUZZ) FuzzRestore ./sinks/dispatch
	$(FUZZ) FuzzLoad ./config

# Only test/node has build tags. Any other would keep a test out of every target.
lint:
	@! grep -rn --include='*_test.go' '^//go:build' cmd config sinks watcher test | \
		grep -Ev '^test/node/.*//go:build node( && upgrade)?$$|//go:build (linux|unix|!windows)$$' | sed 's/$$/: no target runs this test/' | grep .
	go vet -tags node,upgrade ./...
	$(GOLANGCI_LINT) run ./...
