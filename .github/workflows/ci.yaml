name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/jobherald
          key: tools-${{ runner.os }}-${{ hashFiles('.ci/run', 'test/internal/binaries/*.go', 'test/tools/*/go.sum') }}
      - run: .ci/run

  versions:
    name: ${{ matrix.tier }} on Kubernetes ${{ matrix.kubernetes }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        kubernetes: ["1.29", "1.30", "1.31", "1.32", "1.33", "1.34"]
        tier: [e2e, node]
    env:
      JOBHERALD_KUBERNETES: ${{ matrix.kubernetes }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      # The tools that the job above has built. Kubernetes is quick to download, so no cache holds each version.
      - uses: actions/cache/restore@v4
        with:
          path: ~/.cache/jobherald
          key: tools-${{ runner.os }}-${{ hashFiles('.ci/run', 'test/internal/binaries/*.go', 'test/tools/*/go.sum') }}
      - run: .ci/run test-${{ matrix.tier }}
