import pytest

from harness.controllers.processes.as_pod.arguments import pod_arguments

PORTS = {"ports": [{"containerPort": 9443}], "readinessProbe": {"httpGet": {"port": 8081}, "periodSeconds": 1}}


@pytest.mark.parametrize(
    ("container", "command", "expected"),
    [
        ({"command": ["/manager"], "args": ["run", "-v=2"]}, "m", "run -v=2"),
        ({"command": ["tini", "--", "/m", "--a", "b"], "args": ["--c"]}, "m", "--a b --c"),
        ({"args": ["--a=1", "--b", "2", "--c", "--d", "-e=5"]}, "m --a 0 --b=0 --c=false --e=0", "--d"),
        ({"args": ["--metrics=:8080", "--x", "0.0.0.0:81"]}, "m", "--metrics=:{port:8080} --x 0.0.0.0:{port:81}"),
        ({"args": ["--port=9443", "--probe-port", "8081"]}, "m", "--port={port:9443} --probe-port {port:8081}"),
        ({"args": ["--db-port=5432", "--workers=9443", "--addr=0"]}, "m", "--db-port=5432 --workers=9443 --addr=0"),
        ({"args": ["--db=localhost:55", "--bind=localhost:55"]}, "m", "--db=localhost:55 --bind=localhost:{port:55}"),
    ],
)
def test_the_commands_flags_win_and_only_listening_ports_move(container, command, expected):
    assert pod_arguments(container | PORTS, command.split()) == expected.split()
