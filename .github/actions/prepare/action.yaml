name: Prepare
description: Set up Python, and restore the packages and binaries of earlier runs.
inputs:
  python:
    description: The Python version.
    default: "3.12"
  tools:
    description: A name for the set of binaries that this job uses.
    required: true
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python }}
        cache: pip
        cache-dependency-path: constraints.txt
    - uses: actions/cache@v5
      with:
        path: ~/.cache/kube-harness/tools
        key: tools-${{ runner.os }}-${{ runner.arch }}-${{ inputs.tools }}-${{ hashFiles('harness/host/tools.py') }}
