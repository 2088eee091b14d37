GOLANGCI_LINT ?= golangci-lint
# By default, shrinking one new input may take the whole minute.
FUZZ = go test -run '^$$' -fuzztime 1m -fuzzminimizetime 20x -fuzz

VERSION ?= $(shell git describe --tags --match 'v*' --always --dirty 2>/dev/null)
REVISION ?= $(shell git rev-parse HEAD 2>/dev/null)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
# podman and buildah work too.
DOCKER ?= docker
IMAGE ?= jobherald:dev

.PHONY: build image dist manifest demo test test-node chaos bench fuzz lint

build:
	go build -o bin/ ./cmd/jobherald

image:
	$(DOCKER) build --build-arg VERSION=$(VERSION) --build-arg REVISION=$(REVISION) --tag $(IMAGE) $(ARGS) .

dist:
	deploy/dist.sh "$(VERSION)" "$(REVISION)" $(PLATFORMS)

# Writes deploy/manifest/jobherald.yaml from the chart, and renews the chart's copy of the admission policy.
manifest:
	go test ./test/deploy -count=1 -run IsCurrent -update

demo:
	@echo "==> Compiling the demo (the first time takes a few minutes)"
	@go run ./test/demo

# One package at a time: several start a control plane. No cache: Go cannot see that they run the binary.
test:
	go test -race -count=1 -p 1 -parallel 4 -timeout 60m ./...

# Real containers: needs Linux, root and the packages that .ci/run installs. One test: ARGS='-run NAME -v'.
# The tests mostly wait for Pods, so many more run at once than there are cores.
test-node:
	go test -tags node -count=1 -parallel 64 -timeout 40m ./test/node $(ARGS)

chaos:
	go run ./test/chaos $(ARGS)

bench:
	$(if $(ARGS),,go test ./watcher -run '^$$' -bench RulesAndDispatcher -cpu 1 -count 3)
	go run ./test/bench $(ARGS)

fuzz:
	$(FUZZ) FuzzLoad ./watcher/internal/ledger
	$(FUZZ) FuzzRestore ./sinks
	$(FUZZ) FuzzLoad ./config

lint:
	go vet -tags node ./...
	$(GOLANGCI_LINT) run ./...
