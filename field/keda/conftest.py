import pytest

from harness import Release


@pytest.fixture(scope="session")
def release(program):
    keda = program("keda")
    # All three would take 8080 and 8081, which are in no manifest's args.
    ports = ["--metrics-bind-address=:{port:metrics}", "--health-probe-bind-address=:{port:health}"]
    command = {
        "keda-operator": [keda.binary("operator"), *ports],
        "keda-metrics-apiserver": [keda.binary("adapter"), "--port={port:metrics}"],
        "keda-admission": [keda.binary("webhooks"), *ports, "--port={port:webhook}"],
    }
    return Release([keda.source / "config/default"], command=command, as_pod=True)
