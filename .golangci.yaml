version: "2"

run:
  timeout: 20m
  build-tags: [node, upgrade]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - gocyclo
    - misspell
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - revive
    - sloglint
    - unconvert
    - unparam
    - usetesting
  settings:
    depguard:
      # The limits that docs/architecture.md gives, with their reasons.
      rules:
        event:
          files: ["**/watcher/event/*.go", "!$test"]
          allow: [$gostd]
        config:
          list-mode: lax
          files: ["**/config/**", "!$test"]
          deny: &the-rest [{pkg: github.com/jobherald/jobherald, desc: see docs/architecture.md}]
          allow: [&config github.com/jobherald/jobherald/config, &event github.com/jobherald/jobherald/watcher/event]
        watcher:
          list-mode: lax
          files: ["**/watcher/**", "!$test"]
          deny: *the-rest
          allow: [*config, github.com/jobherald/jobherald/watcher]
        stored-format:
          list-mode: lax
          files: ["**/watcher/internal/{state,ledger}/*.go", "!$test"]
          deny: *the-rest
          allow: [*config, *event, github.com/jobherald/jobherald/watcher/internal/state]
        no-io:
          list-mode: lax
          files:
            - "**/watcher/internal/{tracker/evaluator,workload,roster,pods,rules,series,status,diagnose,annotations,durations,scrub,state}/*.go"
            - "!$test"
          deny:
            - {pkg: os$, desc: &no-io this package does no I/O}
            - {pkg: net$, desc: *no-io}
            - {pkg: net/http, desc: *no-io}
            - {pkg: log, desc: *no-io}
            - {pkg: k8s.io/client-go, desc: *no-io}
            - {pkg: github.com/jobherald/jobherald/watcher/internal/feed, desc: *no-io}
            - {pkg: github.com/jobherald/jobherald/watcher/internal/kube, desc: *no-io}
            - {pkg: github.com/jobherald/jobherald/watcher/internal/podlog, desc: *no-io}
        sinks:
          list-mode: lax
          files: ["**/sinks/**", "!**/sinks/{example,sinktest}/*.go", "!$test"]
          deny: *the-rest
          allow: [*config, *event, github.com/jobherald/jobherald/sinks]
        contract:
          list-mode: lax
          files: ["**/sinks/*.go", "!$test"]
          deny: *the-rest
          allow: [*config, *event]
        kinds-of-sink:
          list-mode: lax
          files: ["**/sinks/*/*.go", "!**/sinks/{dispatch,example,sinktest}/*.go", "!$test"]
          deny: *the-rest
          allow:
            - *config
            - *event
            - &sinks github.com/jobherald/jobherald/sinks$
            - &alert github.com/jobherald/jobherald/sinks/internal/alert
            - &extension github.com/jobherald/jobherald/sinks/internal/extension
            - github.com/jobherald/jobherald/sinks/internal/httpsend
            - github.com/jobherald/jobherald/sinks/internal/message
            - github.com/jobherald/jobherald/sinks/internal/pace
            - github.com/jobherald/jobherald/sinks/internal/tlsfault
            - github.com/jobherald/jobherald/sinks/history/internal/
            - github.com/jobherald/jobherald/sinks/nats/internal/
            - github.com/jobherald/jobherald/sinks/slack/internal/
        queue:
          list-mode: lax
          files: ["**/sinks/internal/queue/*.go", "!$test"]
          deny: *the-rest
          allow:
            - *config
            - *event
            - *sinks
            - *alert
            - *extension
            - github.com/jobherald/jobherald/sinks/internal/paged
            - github.com/jobherald/jobherald/sinks/internal/route
    gocyclo:
      min-complexity: 20
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/jobherald/jobherald]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
