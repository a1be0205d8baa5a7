import dataclasses

import psutil
import pytest
import yaml

from harness import Gone, HarnessError, Release, Unsupported, expect
from harness.timeline import timeline
from tests.support.objects import WIDGET_CRD, config_map, deployment, pod, widget
from tests.support.puppet import FOLDER, PUPPET, Client, about


@pytest.fixture
def release():
    return PUPPET


def written(folder, *documents):
    path = folder / f"{len(list(folder.iterdir()))}.yaml"
    path.write_text(yaml.safe_dump_all(documents))
    return path


def with_more(path, **changes):
    return dataclasses.replace(PUPPET, manifests=[FOLDER, path], service_account="default/puppet", **changes)


def test_stop_asks_and_kill_does_not(kube, controller):
    first = psutil.Process(about(kube)["pid"])
    controller.stop()
    assert not first.is_running()
    assert controller.logs().count("told to stop") == 1

    controller.start()
    second = psutil.Process(about(kube)["pid"])
    controller.kill()
    assert not second.is_running()
    assert controller.logs().count("told to stop") == 1


def test_the_children_of_a_wrapper_end_with_it(kube, controller):
    controller.upgrade(dataclasses.replace(PUPPET, command=["sh", "-c", '"$@"; true', "sh", *PUPPET.command]))
    grandchild = psutil.Process(about(kube)["pid"])
    controller.kill()
    psutil.wait_procs([grandchild], timeout=10)
    assert not grandchild.is_running() or grandchild.status() == psutil.STATUS_ZOMBIE


def test_placeholders_are_filled_and_other_braces_stay(kube, controller):
    words = ["{kubeconfig}", "{port:a}", ":{port:a}", "{port:b}", '{"json": {}}']
    controller.upgrade(dataclasses.replace(PUPPET, command=[*PUPPET.command, *words]))

    said = about(kube)
    kubeconfig, a, again, b, braces = said["arguments"]
    assert (kubeconfig, again, braces) == (said["kubeconfig"], f":{a}", '{"json": {}}')
    assert int(a) != int(b)


def test_an_upgrade_prunes_what_only_the_old_release_had_but_never_a_crd(cluster, kube, controller, tmp_path):
    controller.upgrade(with_more(written(tmp_path, config_map("old"), config_map("both", v="1"), deployment(cluster))))
    old, both = (kube.get("ConfigMap", name, namespace="default") for name in ("old", "both"))
    assert kube.get("Deployment", "web", namespace="default").read()["spec"]["replicas"] == 0

    new = [FOLDER / "rbac.yaml", written(tmp_path, config_map("both", v="2"))]
    controller.upgrade(dataclasses.replace(PUPPET, manifests=new))
    with pytest.raises(Gone):
        old.read()
    assert both.read()["data"] == {"v": "2"}
    assert kube.apply(widget()).read()["kind"] == "Widget"


def test_a_new_crd_costs_neither_owner_admission_nor_the_collector_their_30_seconds(
    cluster, kube, controller, puppet, tmp_path
):
    def create_child(client, owner):
        content = owner.read()
        reference = {key: content[key] for key in ("apiVersion", "kind")} | {"name": owner.name, "uid": owner.uid}
        meta = {"generateName": "child-", "ownerReferences": [reference | {"blockOwnerDeletion": True}]}
        return client.call("POST", f"/api/v1/namespaces/{kube.namespace}/configmaps", {"metadata": meta})

    assert create_child(puppet, kube.apply(widget()))[0] == 201  # admission now holds a list of kinds
    gadgets = yaml.safe_load(WIDGET_CRD.read_text().replace("idget", "adget"))
    controller.upgrade(with_more(written(tmp_path, gadgets)))

    owner = kube.apply(widget() | {"kind": "Wadget"})
    code, child = create_child(Client(about(kube)["kubeconfig"]), owner)
    assert code == 201, child
    owner.delete()
    expect(kube.get("ConfigMap", child["metadata"]["name"])).to_be_gone(timeout=15)


def test_a_permission_goes_and_comes_back_and_its_neighbours_stay(cluster, kube, controller, puppet):
    path = f"/apis/test.example/v1/namespaces/{kube.namespace}/widgets"
    role = kube.get("ClusterRole", "puppet")
    rules = role.read()["rules"]
    with controller.without_permission("create widgets"):
        assert (puppet.call("POST", path, widget())[0], puppet.call("GET", path)[0]) == (403, 200)
        assert puppet.call("POST", f"/api/v1/namespaces/{kube.namespace}/pods", pod(cluster))[0] == 201
    assert puppet.call("POST", path, widget())[0] == 201
    assert role.read()["rules"] == rules


def test_a_permission_that_it_never_had_cannot_be_taken(controller):
    with pytest.raises(HarnessError, match="nothing to take away"), controller.without_permission("get secrets"):
        pass


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"command": ["sh", "-c", "echo no such flag; exit 2"]}, r"exited with status 2. Its last lines:\n  no such"),
        ({"command": ["bin/unbuilt"]}, "Cannot run bin/unbuilt.*Build it first"),
        ({"service_account": "default/nobody"}, "cannot run as ServiceAccount default/nobody"),
        ({"deployment": "manager"}, "is not among its Deployments: none"),
        ({"manifests": ["nowhere"]}, "nowhere"),
    ],
)
def test_a_release_that_cannot_start_says_why(controller, changes, error):
    with pytest.raises(HarnessError, match=error):
        controller.upgrade(dataclasses.replace(PUPPET, **changes))


def test_an_image_alone_is_pointed_to_kind(controller):
    with pytest.raises(Unsupported, match="--harness-cluster=kind"):
        controller.upgrade(Release([FOLDER], image="example/manager:dev"))


def test_a_bad_manifest_names_its_file_and_document(controller, tmp_path):
    path = written(tmp_path, config_map("fine"), config_map("bad") | {"dta": {}})
    with pytest.raises(HarnessError, match=rf"{path.name}, document 2.*dta"):
        controller.upgrade(with_more(path))


def test_a_flood_of_log_lines_is_cut_off_and_never_read_as_whole(kube, controller):
    flood = f"import sys; sys.stdout.write(('x' * 9999 + '\\n') * {timeline.LOG_LIMIT // 5000})"
    script = '"$1" -c "$0"; exec "$@"'
    controller.upgrade(dataclasses.replace(PUPPET, command=["sh", "-c", script, flood, *PUPPET.command]))

    assert sum(len(getattr(entry, "text", "")) for entry in kube._recording.timeline.entries) < timeline.LOG_LIMIT
    with pytest.raises(HarnessError, match="printed over 32 MB"):
        controller.logs()
