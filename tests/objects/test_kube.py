import pytest

from harness import Gone, HarnessError, expect
from tests.support.objects import WIDGET_CRD, config_map, pod, widget


def test_apply_takes_a_dict_text_or_a_path(kube, tmp_path):
    text = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\n"
    (tmp_path / "a file.yaml").write_text(text % "from-file")
    handles = [kube.apply(each) for each in (config_map("from-dict"), text % "from-text", tmp_path / "a file.yaml")]

    assert [handle.name for handle in handles] == ["from-dict", "from-text", "from-file"]
    assert {handle.read()["metadata"]["namespace"] for handle in handles} == {kube.namespace}


def test_a_relative_path_starts_at_the_tests_folder(kube):
    assert kube.apply(f"../support/puppet/{WIDGET_CRD.name}").name == "widgets.test.example"


def test_apply_all_keeps_the_given_order_and_applies_in_the_needed_one(cluster, kube):
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "runner"}}
    handles = kube.apply_all([pod(cluster, serviceAccountName="runner"), account])
    assert [handle.name for handle in handles] == ["one", "runner"]


def test_a_generated_name_is_learnt(kube):
    handle = kube.apply(config_map() | {"metadata": {"generateName": "some-"}})
    assert handle.read()["metadata"]["name"] == handle.name != "some-"


def test_a_collection_looks_again_at_each_use(kube):
    big = kube.list("Widget.test.example").where({"spec": {"size": 9}})
    assert list(big) == []
    first, _, second = [kube.apply(widget(name, size=size)) for name, size in [("z", 9), ("m", 1), ("a", 9)]]
    assert (len(big), list(big)) == (2, [first, second])

    first.patch({"metadata": {"finalizers": ["example.com/stay"]}})
    first.delete()
    assert big.first == second


def test_history_has_every_version_in_order(kube):
    settings = kube.apply(config_map(n="0"))
    for number in "123":
        settings.patch({"data": {"n": number}})

    history = settings.history()
    assert [version.object["data"]["n"] for version in history] == list("0123")
    assert [version.at for version in history] == sorted(version.at for version in history)


def test_events_are_those_of_one_object(cluster, kube):
    stuck, _ = kube.apply_all([pod(cluster, "stuck", nodeSelector={"no": "where"}), pod(cluster)])
    expect(kube.list("Event")).to_match(lambda events: len({each["reason"] for each in events}) == 2)
    assert {event["reason"] for event in stuck.events()} == {"FailedScheduling"}


def test_deletion_takes_a_propagation_policy(kube):
    parent = kube.apply(widget())
    with expect(parent).passes_through({"metadata": {"finalizers": ["foregroundDeletion"]}}):
        parent.delete(propagation="Foreground")
    expect(parent).to_be_gone()


def test_kubectl_and_the_version(cluster, kube, pytestconfig):
    kube.apply(config_map(colour="blue"))
    assert cluster.kubectl("get", "cm", "settings", "-n", kube.namespace, "-o=jsonpath={.data.colour}") == "blue"
    assert cluster.version.startswith(pytestconfig.getoption("harness_kubernetes") or "1.34")
    with pytest.raises(HarnessError, match="NotFound"):
        cluster.kubectl("get", "cm", "absent")


@pytest.mark.parametrize(
    ("misuse", "error"),
    [
        (lambda kube: kube.get("Pods", "a"), "no kind 'Pods'. Did you mean 'Pod'"),
        (lambda kube: kube.apply(config_map() | {"apiVersion": "v2"}), "Use apiVersion v1"),
        (lambda kube: kube.apply(widget(sise=1)), "sise"),
        (lambda kube: kube.apply(widget()).patch({"spec": {"sise": 1}}), "sise"),
        (lambda kube: kube.apply(widget()).patch({"status": {"phase": "A"}}), "Use patch_status"),
        (lambda kube: kube.apply("../support/puppet/rbac.yaml"), "Use apply_all"),
        (lambda kube: kube.pods(labels="app=web"), "must be a dict"),
        (lambda kube: expect(kube.apply(widget()).read()), "For a plain value, use assert"),
        (lambda kube: expect(kube.pods()).to_have_count(1, timeout="5s"), "number of seconds"),
    ],
)
def test_misuse_is_named(kube, misuse, error):
    with pytest.raises(HarnessError, match=error):
        misuse(kube)


def test_reading_what_never_existed(kube):
    with pytest.raises(Gone, match="does not exist"):
        kube.get("ConfigMap", "absent").read()
