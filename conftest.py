"""Options and markers of this repository's scenarios. pytest takes options only from the root conftest."""


def pytest_addoption(parser):
    parser.addoption(
        "--defect",
        metavar="NAME",
        help="run the reference controller with this bug, and only the scenario that catches it, unless -m happy_path",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "happy_path: a plain scenario with no fault, for a sweep to start from")
    config.addinivalue_line("markers", "catches(defect, step): with this defect, the test fails in this step")
