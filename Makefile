GOLANGCI_LINT ?= golangci-lint
# By default, shrinking one new input may take the whole minute.
FUZZ = go test -run '^$$' -fuzztime 1m -fuzzminimizetime 20x -fuzz

.PHONY: build demo test test-node chaos fuzz lint

build:
	go build -o bin/ ./cmd/jobherald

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

fuzz:
	$(FUZZ) FuzzLoad ./watcher/internal/ledger
	$(FUZZ) FuzzRestore ./sinks
	$(FUZZ) FuzzLoad ./config

lint:
	go vet -tags node ./...
	$(GOLANGCI_LINT) run ./...
