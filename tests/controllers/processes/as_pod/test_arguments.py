import pytest

from harness.controllers.processes.as_pod.arguments import pod_arguments


@pytest.mark.parametrize(
    ("container", "command", "expected"),
    [
        ({"command": ["/manager"], "args": ["run", "-v=2"]}, "m", "run -v=2"),
        ({"command": ["tini", "--", "/m", "--a", "b"], "args": ["--c"]}, "m", "--a b --c"),
        ({"args": ["--a=1", "--b", "2", "--c", "--d", "-e=5"]}, "m --a 0 --b=0 --c=false --e=0", "--d"),
        ({"args": ["--metrics=:8080", "--port", "9443"]}, "m", "--metrics=:8080 --port 9443"),
    ],
)
def test_the_commands_flags_win(container, command, expected):
    assert pod_arguments(container, command.split()) == expected.split()
