version: "2"

run:
  timeout: 20m
  build-tags: [node]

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
      rules:
        event-needs-only-the-standard-library:
          files: ["**/watcher/event/*.go"]
          allow: [$gostd]
        watcher-knows-no-sink:
          files: ["**/watcher/**", "**/config/*.go", "!$test"]
          deny:
            - pkg: github.com/jobherald/jobherald/sinks
        sinks-know-no-watcher:
          files: ["**/sinks/**"]
          deny:
            - pkg: github.com/jobherald/jobherald/watcher$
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
