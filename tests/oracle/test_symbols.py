"""What the server allocates is named after its holder, and what a controller makes up is learnt from references."""

import base64
import string
import textwrap

import pytest

from harness.oracle.comparison import disagreements
from harness.oracle.generated import Generated
from harness.oracle.snapshot import outside
from tests.oracle.made_up import child, compared, config, pod, rows, run, secret, site, thrice, token


def test_the_namespace_times_and_uids_are_no_difference():
    def make(namespace, time):
        owner = site(since=time)
        return run(
            owner, config(url=f"db.{namespace}.svc", owner=owner.content["metadata"]["uid"]), namespace=namespace
        )

    assert rows(make("test-a1", "2026-01-01T00:00:00Z"), make("test-b2", "2026-01-01T00:00:07.5+01:00")) == []


@pytest.mark.parametrize(
    ("old", "new"), [("10.1.0.0/16", "52.9.0.0/16"), ("2026-01-01T00:00:00Z", "2027-01-01T00:00:00Z")]
)
def test_an_address_or_a_time_that_the_user_wrote_is_a_value(old, new):
    stale, right = (run(site(spec={"value": new}), config(value=each)) for each in (old, new))
    assert rows(stale, right) == ["ConfigMap/shop data.value"]


def test_an_address_stands_for_the_pod_that_holds_it():
    def make(first, second, primary):
        return run(pod("db-0", address=first), pod("db-1", address=second), config(primary=f"{primary}:5432"))

    reference = make("10.0.0.1", "10.0.0.12", "10.0.0.1")
    assert rows(make("10.0.0.7", "10.0.0.1", "10.0.0.7"), reference) == []
    assert rows(make("10.0.0.7", "10.0.0.1", "10.0.0.1"), reference) == ["ConfigMap/shop data.primary"]


def test_the_address_of_a_pod_that_has_gone_is_not_its_successors():
    reference = run(pod("db-0", address="10.0.0.1"), config(peer="10.0.0.1"))
    stale = run(pod("db-0", address="10.0.0.1", is_gone=True), pod("db-0", address="10.0.0.2"), config(peer="10.0.0.1"))
    assert rows(stale, reference) == ["ConfigMap/shop data.peer"]


def test_the_generated_name_of_a_pod_that_has_gone_is_not_its_successors():
    def make(named):
        meta = {"generateName": "db-"}
        return run(pod("db-x7k2p", meta, is_gone=True), pod("db-b9qzt", meta), config(peer=named))

    reference = run(pod("db-ccccc", {"generateName": "db-"}), config(peer="db-ccccc"))
    assert rows(make("db-b9qzt"), reference) == []
    assert rows(make("db-x7k2p"), reference) == ["ConfigMap/shop data.peer"]


def test_a_service_must_select_the_hash_of_the_pods_that_run():
    def make(old, new, selected):
        pods = [pod(f"web-{each}", {"labels": {"pod-template-hash": each}}, is_gone=each == old) for each in (old, new)]
        return run(*pods, child("Service", "web", spec={"selector": {"pod-template-hash": selected}}))

    reference = make("5d8f7c", "7bb9f4", "7bb9f4")
    assert rows(make("66c4d8", "f49b87", "f49b87"), reference) == []
    assert rows(make("66c4d8", "f49b87", "66c4d8"), reference) == ["Service/web spec.selector.pod-template-hash"]


def test_a_nodes_name_counts_only_where_it_stands_whole():
    nodes = {"worker-1": "<node>", "worker-2": "<node>"}

    def make(name, node):
        return run(pod(name, spec={"nodeName": node}), surroundings=nodes)

    assert rows(make("job-worker-1", "worker-2"), make("job-worker-1", "worker-1")) == []
    assert rows(make("job-worker-2", "worker-1"), make("job-worker-1", "worker-1"))


def test_a_token_volumes_name_is_not_unstable():
    def make(suffix):
        volume = {"name": f"kube-api-access-{suffix}"}
        return run(pod("web", spec={"volumes": [volume], "containers": [{"name": "main", "volumeMounts": [volume]}]}))

    references = [make("bcdfg"), make("bcdfg"), make("24567")]
    assert disagreements(references, Generated(references)).findings == []
    assert rows(make("zzzzz"), *references) == []


def logins(server=None, client=None):
    server = server or token()
    return run(secret("server", password=server), secret("client", password=client or server))


def test_a_password_is_learnt_from_three_references_and_never_from_its_looks():
    assert rows(logins(), *thrice(logins)) == []
    assert rows(logins(), logins(), logins())
    assert rows(logins(), *[logins(token())] * 3)


def test_two_passwords_where_the_references_have_one():
    (finding,) = compared(logins(client=token()), *thrice(logins)).findings
    assert finding.key == "ending Site Secret/client data.password unlike its copy"


def test_one_password_where_the_references_have_two():
    (finding,) = compared(logins(), *thrice(lambda: logins(client=token()))).findings
    assert finding.key == "ending Site Secret/client data.password shared"


@pytest.mark.parametrize("wrong", ["", "<nil>", "a-placeholder-here"])
def test_what_is_not_as_long_as_a_password_is_none(wrong):
    assert rows(run(secret("db", password=wrong)), *thrice(lambda: run(secret("db", password=token()))))


def test_passwords_may_share_punctuation_by_chance():
    def make():
        return logins(token(32, string.ascii_letters + "!#%&*?@^"))

    for _ in range(30):
        assert rows(make(), *thrice(make)) == []


def test_a_key_of_random_bytes_is_one_value():
    def make():
        return run(child("Secret", "key", data={"key": token(44)}))

    for _ in range(30):
        assert rows(make(), *thrice(make)) == []


def with_a_file(form="# café\npassword={}\nworkers=2\n", copy=None):
    password = token()
    return run(secret("login", password=password), secret("conf", file=form.format(copy or password)))


@pytest.mark.parametrize(
    "form",
    [
        "# café\npassword={}\nworkers=3\n",
        "# café\npassword={}\nssl=0\nworkers=2\n",
        "# café\npassword={} insecure\nworkers=2\n",
    ],
)
def test_the_rest_of_a_file_that_holds_a_password_is_compared(form):
    references = thrice(with_a_file)
    assert rows(with_a_file(), *references) == []
    assert rows(with_a_file(form), *references) == ["Secret/conf data.file"]


@pytest.mark.parametrize("form", ["password={}", "postgres://shop:{}@db/shop"])
def test_a_stale_password_inside_a_file(form):
    assert rows(with_a_file(form, copy=token()), *thrice(lambda: with_a_file(form))) == ["Secret/conf data.file"]


def test_a_password_is_known_again_in_a_file_that_an_edit_changed():
    clean, edited = thrice(with_a_file), "password={}\nworkers=9\n"
    assert rows(with_a_file(edited), with_a_file(edited), clean=clean) == []
    assert rows(with_a_file(edited, copy=token()), with_a_file(edited), clean=clean) == ["Secret/conf data.file"]


def test_a_generated_argument_does_not_stand_for_its_neighbours():
    def make(*arguments):
        return run(child("Job", "load", spec={"args": ["--token", token(14), *arguments]}))

    references = thrice(lambda: make("--mode=primary", "--read-only=no"))
    assert rows(make("--mode=primary", "--read-only=no"), *references) == []
    assert rows(make("--read-only=no", "--mode=primary"), *references) == ["Job/load spec.args"]


def certificate():
    body = base64.b64encode(b"0\x82\x03\x1a" + token(600 + len(token(3).strip("abcdefgh"))).encode()).decode()
    return "\n".join(["-----BEGIN CERTIFICATE-----", *textwrap.wrap(body, 64), "-----END CERTIFICATE-----\n"])


def test_a_certificate_is_one_value_and_must_be_that_of_the_bundle():
    def make(trusted=None):
        authority = certificate()
        return run(secret("ca", crt=authority), config(bundle=trusted or authority))

    references = thrice(make)
    assert rows(make(), *references) == []
    assert rows(make(certificate()), *references) == ["ConfigMap/shop data.bundle"]


def test_a_name_that_the_controller_makes_up_is_learnt_and_still_counted():
    def make(count=1, phase="Running"):
        return run(*(pod(f"job-{token(8)}", phase=phase) for _ in range(count)))

    references = thrice(make)
    assert rows(make(), *references) == []
    assert rows(make(2), *references) == ["Pod/job-*"]
    assert "Pod/job-* status.phase" in rows(make(phase="Failed"), *references)


def buckets(*regions):
    made = {f"b-{token(8, string.digits)}": {"region": each} for each in regions}
    return run(outside("cloud.example", {"buckets": made}), site(bucket=next(iter(made))))


def test_what_an_outside_host_keeps_is_compared_but_for_its_ids():
    assert rows(buckets("eu"), buckets("eu")) == []
    assert rows(buckets("us"), buckets("eu"))
    assert rows(buckets("eu", "eu"), buckets("eu")), "a bucket was made twice"
    assert rows(buckets("us", "eu"), buckets("eu", "us")) == ["Site/shop status.bucket"]


def test_a_pods_name_is_no_id_of_an_outside_hosts():
    def make(member):
        return run(pod("db-0"), pod("db-1"), outside("registry.example", {member: {"port": 80}}))

    assert rows(make("db-1"), make("db-0")) == [f"Outside/registry.example state.db-{number}" for number in "01"]


def test_a_host_may_count_its_ids_up():
    def make(*names):
        records = dict.fromkeys(names, "registered")
        return run(outside("registrar.example", records), site(spec={"owner": "user1"}, record=names[-1]))

    assert rows(make("r2"), make("r1")) == []
    (twice,) = compared(make("r1", "r2"), make("r1")).findings
    assert twice.key == "ending Outside/registrar.example state.*"
