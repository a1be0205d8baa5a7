"""Tests that pass with every bug of main.py, and know of none. To sweep them by hand:

kube-harness sweep happy_paths.py --faults all --bug never-retries
"""

import dataclasses

import pytest

from harness import expect


@pytest.fixture
def previous_release(release):
    return dataclasses.replace(release, command=[*release.command[:3], "previous-release"])


@pytest.fixture
def registrar(kube):
    records = {}

    def create(request):
        known = [name for name, key in keys.items() if key == request.headers["Idempotency-Key"]]
        name = known[0] if known else f"r{len(keys) + 1}"
        keys[name], records[name] = request.headers["Idempotency-Key"], "registered"
        return 201, {"id": name}

    def delete(request):
        records.pop(request.path.rpartition("/")[2], None)
        return {}

    keys = {}
    kube.outside("registrar.example").will_serve(80, {"POST /records": create, "DELETE /*": delete}, state=records)


def open_shop(kube, **extras):
    spec = {"image": "example.com/shop:1", "prices": {"tea": "3"}, "cache": {}, "extras": extras}
    shop = kube.apply({"apiVersion": "test.example/v1", "kind": "Shop", "metadata": {"name": "corner"}, "spec": spec})
    expect(shop).to_match({"status": {"phase": "Open"}})
    return shop


def change(shop, **spec):
    shop.patch({"spec": spec})
    expect(shop).to_match({"status": {"phase": "Open", "observedGeneration": shop.read()["metadata"]["generation"]}})


def test_opening(kube, controller):
    open_shop(kube)


def test_new_stock(kube, controller):
    change(open_shop(kube), image="example.com/shop:2", prices={"tea": None, "coffee": "4"})


def test_login(kube, controller):
    kube.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"pin": "4711"}})
    open_shop(kube, login="login")


def test_till(kube, controller):
    kube.pods({"till": "corner"}).will_serve(8000, {"GET /health": {}})
    open_shop(kube, till=True)


def test_till_off_and_on(kube, controller):
    kube.pods({"till": "corner"}).will_serve(8000, {"GET /health": {}})
    shop = open_shop(kube, till=True)
    claim = kube.get("PersistentVolumeClaim", "corner-till")
    change(shop, extras={"till": False})
    expect(claim).to_be_gone()
    change(shop, extras={"till": True})


def test_stocktaking(kube, controller):
    kube.pods({"task": "stocktaking"}).will_exit(0, after=0.2)
    open_shop(kube, stocktaking=True)


def test_domain(kube, controller, registrar):
    open_shop(kube, domain="corner.example")
