"""What the scenarios share: how they appear in Allure, and how they spell their objects."""

import contextlib

import allure

GROUP = "reference.example.com"
IN_STEP = "in step: "


def failure_mode(feature, upstream):
    """The marks for a file of scenarios."""
    return [allure.feature(feature), allure.link(upstream, name=upstream.removeprefix("https://github.com/"))]


@contextlib.contextmanager
def step(title):
    """An Allure step that also names itself in a failure, for the terminal and for `make defects`."""
    __tracebackhide__ = True
    try:
        with allure.step(title):
            yield
    except AssertionError as failure:
        failure.add_note(IN_STEP + title)
        raise


def manifest(kind, name, labels=None, **spec):
    metadata = {"name": name, "labels": labels or {}}
    return {"apiVersion": f"{GROUP}/v1", "kind": kind, "metadata": metadata, "spec": spec}


def condition(kind, status="True", **fields):
    """A pattern for an object that has this condition."""
    return {"status": {"conditions": [{"type": kind, "status": status, **fields}]}}


def created(controller, resource):
    """How many objects the controller has made. An attempt that the server refused made none."""
    return sum(request.code == 201 for request in controller.requests(f"create {resource}"))
