version: "2"
run:
  allow-parallel-runners: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - depguard
  settings:
    misspell:
      ignore-rules: [cancelled, cancelling, labelled, relabelled, unlabelled]
    depguard:
      rules:
        examples:
          files: ["**/examples/**", "!$test"]
          deny:
            - pkg: github.com/fedsync/fedsync/internal
              desc: examples use the public API alone
            - pkg: github.com/fedsync/fedsync/test
              desc: examples use the public API alone
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
