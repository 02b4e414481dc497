version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - copyloopvar
    - errorlint
    - intrange
    - misspell
    - nolintlint
    - unconvert
    - usetesting
    - wastedassign
  exclusions:
    presets:
      # Close on a file that was only read, and printing to the terminal.
      - std-error-handling

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
