import pytest

from tests.support.objects import widget


@pytest.fixture
def one(kube, controller):
    return kube.apply(widget(size=1))


@pytest.fixture
def path(kube):
    return f"/apis/test.example/v1/namespaces/{kube.namespace}/widgets/one"
