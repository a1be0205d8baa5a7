import pytest

from harness import ClusterConfig
from harness.clusters.embedded import flags


@pytest.mark.parametrize(
    ("etcd", "is_off"),
    [("3.4.16", True), ("3.4.31", False), ("3.5.12", True), ("3.5.13", False), ("3.6.17", False), ("", True)],
)
def test_watch_list_is_turned_off_only_for_an_etcd_that_cannot_serve_it(etcd, is_off):
    assert ("--feature-gates=WatchList=false" in flags.api_server(ClusterConfig(), 6443, etcd)) == is_off
