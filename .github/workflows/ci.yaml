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
