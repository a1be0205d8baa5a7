from harness import expect

LOGS = {
    "apiVersion": "cloud.example.com/v1",
    "kind": "Bucket",
    "metadata": {"name": "logs"},
    "spec": {"region": "north"},
}


def has_an_id(bucket):
    return "id" in bucket.get("status", {})


def test_a_bucket_is_made(kube, controller, cloud):
    bucket = kube.apply(LOGS)
    expect(bucket).to_match(has_an_id)
    assert cloud[bucket.read()["status"]["id"]] == {"name": "logs", "region": "north"}


def test_a_bucket_is_deleted(kube, controller, cloud):
    bucket = kube.apply(LOGS)
    expect(bucket).to_match(has_an_id)
    bucket.delete()
    expect(bucket).to_be_gone()
