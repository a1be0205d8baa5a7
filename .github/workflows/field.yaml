name: Field

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  field:
    name: other people's programs
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/prepare
        with:
          tools: field
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache-dependency-path: field/programs.py
      - run: make field
      - if: failure()
        uses: actions/upload-artifact@v6
        with:
          name: failures-field
          path: artifacts
          if-no-files-found: ignore
