"""The operator, and the cloud that it talks to.

kube-harness sweep                  # passes
WITH_BUGS=1 kube-harness sweep      # finds the two bugs in buckets.py
"""

import itertools
import os
import sys

import pytest

from harness import Release


@pytest.fixture(scope="session")
def release():
    bugs = ["--with-bugs"] if os.environ.get("WITH_BUGS") else []
    return Release(["deploy"], command=[sys.executable, "buckets.py", *bugs])


@pytest.fixture
def cloud(kube):
    """The cloud's buckets, by id. The sweep compares them as it does the objects in the cluster."""
    buckets, ids_by_key, numbers = {}, {}, itertools.count(1)

    def create(request):
        key = request.headers.get("Idempotency-Key")
        if key is None or key not in ids_by_key:
            ids_by_key[key] = f"b-{next(numbers)}"
            buckets[ids_by_key[key]] = request.json
        return 201, {"id": ids_by_key[key]}

    def delete(request):
        return (204 if buckets.pop(request.path.rpartition("/")[2], None) else 404), None

    routes = {"POST /buckets": create, "DELETE /buckets/*": delete}
    kube.outside("storage.cloud.example").will_serve(443, routes, state=buckets)
    return buckets
