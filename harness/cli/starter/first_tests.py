"""The first tests, as Python source. None of a project's can pass unless its code runs."""

import pprint
import textwrap

from harness.api.toml_files import as_toml
from harness.project.proposal import Proposal

_START_TEST = """
def test_the_controller_watches_the_cluster_and_is_denied_nothing(controller):
    controller.restart()
    expect(controller).to_settle()

    requests = controller.requests()
    assert [str(request) for request in requests if request.code == 403] == []
    assert {claim}
"""

_SAMPLE_TEST = """
@pytest.mark.harness_checks("permitted")
def test_the_controller_acts_on_a_sample(kube, controller):
    def writes():
        found = controller.requests("write *") + controller.requests("create events")  # no leader lock is among them
        return [str(request) for request in found if 200 <= request.code < 300]

    expect(controller).to_settle()
    earlier = len(writes())
{apply}

    expect(writes).to_match(lambda found: len(found) > earlier)
"""

_POD_TEST = """
def test_a_deployment_replaces_an_evicted_pod(kube, cluster):
    web = kube.apply(f'''
        apiVersion: apps/v1
        kind: Deployment
        metadata: {{name: web}}
        spec:
          selector: {{matchLabels: {{app: web}}}}
          template:
            metadata: {{labels: {{app: web}}}}
            spec:
              containers:
                - name: main
                  image: {cluster.stand_in_image}
    ''')
    expect(web).to_have_condition("Available")

    evicted = kube.pods(owner=web).first
    evicted.evict()

    expect(evicted).to_be_gone()
    expect(kube.pods(owner=web)).to_have_count(1)
""".replace("'''", '"""')


def text(proposal: Proposal | None) -> str:
    if not proposal:
        return f"from harness import expect\n\n{_POD_TEST}"
    claim = 'any(request.verb == "watch" for request in requests)' if proposal.watches else "requests"
    start = f"from harness import expect\n\n{_START_TEST.format(claim=claim)}"
    if not proposal.samples:
        return start
    sample = proposal.samples[0]
    path = as_toml(f"../{sample.file.as_posix()}")
    apply = f"kube.apply({path})"
    if not sample.is_as_written or len(sample.objects) > 1:
        listed = textwrap.indent(pprint.pformat(sample.objects, width=110, sort_dicts=False), "    ")
        apply = f"# From {path}\nkube.apply_all(\n{listed}\n)"
    return f"import pytest\n\n{start}\n{_SAMPLE_TEST.format(apply=textwrap.indent(apply, '    '))}"
