"""Which words of `kube-harness explore` are samples, and which go to pytest."""

from harness.cli.explore import _split


def test_a_yaml_file_after_an_option_of_the_harness_is_its_value(tmp_path):
    file = tmp_path / "kind.yaml"
    file.touch()

    assert _split(["--harness-kind-config", str(file)]) == ([], [f"--harness-kind-config={file}"])
    assert _split(["--showlocals", str(file)]) == ([file], ["--showlocals"])
