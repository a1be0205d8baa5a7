name: Prepare
description: Set up Python and the kernel, and restore the packages and binaries of earlier runs.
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
    # Ubuntu forbids the user namespaces that ci/isolated and a controller's pod files need. The limits are kind's advice.
    - if: runner.os == 'Linux'
      shell: bash
      run: >-
        sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0
        fs.inotify.max_user_instances=512 fs.inotify.max_user_watches=524288
    - uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python }}
        cache: pip
        cache-dependency-path: constraints.txt
    - uses: actions/cache@v5
      with:
        path: |
          ~/.cache/kube-harness/tools
          ~/Library/Caches/kube-harness/tools
        key: tools-${{ runner.os }}-${{ runner.arch }}-${{ inputs.tools }}-${{ hashFiles('harness/host/tools/table.py') }}
