import pytest

from harness import ClusterConfig, HarnessError


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"strict_owners": "no"}, r"strict_owners=\) must be True or False, not a string"),
        ({"storage": "standard"}, r"storage=\) must be True or False"),
        ({"load_balancers": 1}, r"load_balancers=\) must be True or False"),
        ({"disable_controllers": [1]}, r"disable_controllers=\)\[0\] must be a string"),
        ({"api_server_flags": "--v=2"}, r"api_server_flags=\) takes a list"),
        ({"api_server_flags": [2]}, r"api_server_flags=\)\[0\] must be a string"),
        ({"api_server_flags": ["--v", "2"]}, "'2', which is not a flag. Write each as one word"),
        ({"api_server_flags": ["--secure-port=1"]}, "--secure-port, which the harness must set"),
    ],
)
def test_a_wrong_argument_is_refused_by_name(arguments, words):
    with pytest.raises(HarnessError, match=words):
        ClusterConfig(**arguments)


def test_equal_flags_share_a_cluster():
    assert len({ClusterConfig(api_server_flags=["--v=2"]), ClusterConfig(api_server_flags=("--v=2",))}) == 1
