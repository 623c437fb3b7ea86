version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    misspell:
      locale: ""
      ignore-rules: [mosquitto]
    gocritic:
      disabled-checks:
        - exitAfterDefer # examples end with log.Fatal
    revive:
      rules:
        - name: exported
          arguments: [disableStutteringCheck] # the engine spec chose the names
        - name: package-comments
        - name: context-as-argument
          arguments: [{ allowTypesBefore: "*testing.T,testing.TB" }]
        - name: error-naming
        - name: error-strings
        - name: indent-error-flow
        - name: range
        - name: receiver-naming
        - name: unreachable-code
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
