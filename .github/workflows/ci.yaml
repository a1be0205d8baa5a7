name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    name: lint and tests, Python ${{ matrix.python }}, Kubernetes ${{ matrix.kubernetes }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.11", kubernetes: "1.34" }
          - { python: "3.13", kubernetes: "1.37" }
    env:
      K8S: ${{ matrix.kubernetes }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0 # make compatibility takes the releases from git
      - uses: ./.github/actions/prepare
        with:
          python: ${{ matrix.python }}
          tools: test-${{ matrix.kubernetes }}
      - uses: actions/setup-go@v6
        with:
          go-version-file: examples/go-operator/go.mod
          cache-dependency-path: examples/go-operator/go.sum
      - run: make lint
      - run: make test
      - run: make defects CLUSTER=embedded
      - run: make sweep-short
      - run: make test-browser
      - run: make examples
      - if: matrix.kubernetes == '1.34' # the first release runs nothing newer
        run: make compatibility CLUSTER=embedded
      - run: make adoption

  scenarios:
    name: ${{ matrix.cluster }} ${{ matrix.kubernetes }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        cluster: [kind, embedded]
        kubernetes: ["1.34", "1.35", "1.36", "1.37"]
        include: # the oldest of each
          - { cluster: embedded, kubernetes: "1.29" }
          - { cluster: kind, kubernetes: "1.31" }
    env:
      CLUSTER: ${{ matrix.cluster }}
      K8S: ${{ matrix.kubernetes }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/prepare
        with:
          tools: ${{ matrix.cluster }}-${{ matrix.kubernetes }}
      - run: make e2e
      - if: matrix.cluster == 'kind' && matrix.kubernetes != '1.31' # these tests use a feature gate of 1.32
        run: make test-kind
      - if: matrix.cluster == 'kind' && matrix.kubernetes == '1.34'
        uses: actions/setup-go@v6
        with:
          go-version-file: examples/go-operator/go.mod
          cache-dependency-path: examples/go-operator/go.sum
      - if: matrix.cluster == 'kind' && matrix.kubernetes == '1.34'
        run: make example-on-kind
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: results-${{ matrix.cluster }}-${{ matrix.kubernetes }}
          # The merged report has no one environment. Each test has its cluster and version as parameters.
          path: |
            allure-results
            !allure-results/environment.properties
      - if: failure()
        uses: actions/upload-artifact@v6
        with:
          name: failures-${{ matrix.cluster }}-${{ matrix.kubernetes }}
          path: artifacts
          if-no-files-found: ignore

  platforms:
    name: embedded on ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04-arm, macos-latest]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/prepare
        with:
          tools: platforms
      - run: make e2e CLUSTER=embedded

  report:
    needs: scenarios
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/prepare
        with:
          tools: report
      - uses: actions/download-artifact@v7
        with:
          pattern: results-*
          path: allure-results
          merge-multiple: true
      - run: make --silent summary >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        run: make report
      - uses: actions/upload-artifact@v6
        with:
          name: allure-report
          path: allure-report
          if-no-files-found: error
