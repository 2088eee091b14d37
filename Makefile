GOLANGCI_LINT ?= golangci-lint

.PHONY: build demo test chaos fuzz lint

build:
	go build -o bin/ ./cmd/jobherald

demo:
	@echo "==> Compiling the demo (the first time takes a few minutes)"
	@go run ./test/demo

# One package at a time: several start a control plane. No cache: Go cannot see that they run the binary.
test:
	go test -race -count=1 -p 1 -parallel 4 -timeout 60m ./...

chaos:
	go run ./test/chaos $(ARGS)

fuzz:
	go test -run '^$$' -fuzz FuzzLoad -fuzztime 1m ./watcher/internal/ledger
	go test -run '^$$' -fuzz FuzzRestore -fuzztime 1m ./sinks
	go test -run '^$$' -fuzz FuzzLoad -fuzztime 1m ./config

lint:
	$(GOLANGCI_LINT) run ./...
