"""The bugs of shops/main.py, each with the happy path and the case that must find it, and the key of the finding."""

from typing import NamedTuple


class Row(NamedTuple):
    """One planted bug, and how it shows."""

    bug: str
    test: str
    fault: str
    key: str
    is_note: bool = False


NEVER_OPENS = 'fails expect(shop).to_match({"status": {"phase": "Open"}})'
TWICE = "sequence fail create deployments #1; fail create deployments #1"

ROWS = [
    Row("first-child-stands-for-all", "opening", "crash_after create configmaps #1", NEVER_OPENS),
    Row("never-retries", "opening", "fail create deployments #1", NEVER_OPENS),
    Row("retries-once", "opening", TWICE, NEVER_OPENS),
    Row("error-means-gone", "opening", "fail get shops #2", "ending Shop ConfigMap/* deleted"),
    Row("never-relists", "opening", "miss_events added shops #1", NEVER_OPENS),
    Row("stale-deadline", "opening", "age corner-*", "age Shop phase Failed reached"),
    Row("open-is-final", "opening", "delete_child ConfigMap/corner", "lost Shop ConfigMap/* missing"),
    Row("ignores-drift", "opening", "edit_child ConfigMap/corner", "drift Shop ConfigMap/* data.currency", True),
    Row("replaces-template", "opening", "restart_child Deployment/corner", "check restartable Deployment", True),
    Row("forgets-former-name", "opening", "upgrade", "upgrade ConfigMap at once"),
    Row("remembers-by-name", "opening", "recreate Shop/corner", "recreate Shop Deployment/* missing"),
    Row("remembers-by-name", "opening", "recreate unseen Shop/corner", "recreate Shop Deployment/* missing"),
    Row("ignores-deletion", "opening", "foreground Shop/corner", "foreground Shop ConfigMap/* made again"),
    Row("name-as-label", "opening", "rename long Shop/corner", "long-name Shop label", is_note=True),
    Row("name-in-label", "opening", "rename long Shop/corner", "long-name Shop Deployment/* missing"),
    Row("cuts-names-short", "opening", "rename long Shop/corner", "long-name Shop Deployment/* missing"),
    Row("name-as-container", "opening", "rename dotted Shop/corner", "dotted-name Shop Deployment/* missing"),
    Row("only-at-creation", "opening", 'edit spec.currency="USD" Shop/corner', "edit Shop ConfigMap/* data.currency"),
    Row(
        "overwrites",
        "new_stock",
        "conflict update configmaps #1",
        "check kept ConfigMap metadata.annotations.kube-harness/conflict",
    ),
    Row("sets-up-at-generation-one", "new_stock", "skip", "skip Shop ConfigMap/* missing"),
    Row("stale-key", "new_stock", "fresh", "edit Shop ConfigMap/* data.*"),
    Row("no-rollback", "new_stock", "undo #1", "edit Shop Deployment/* spec.template.spec.containers[].image"),
    Row("counts-old-pods", "new_stock", "slow_rollout #1", "check truthful Shop", True),
    Row(
        "edits-only-when-open",
        "new_stock",
        "edit_unready #1",
        "disturbed Shop Deployment/* spec.template.spec.containers[].image",
    ),
    Row(
        "edits-only-when-open",
        "new_stock",
        "edit_midway #1",
        "disturbed Shop Deployment/* spec.template.spec.containers[].image",
    ),
    Row(
        "reads-secret-once",
        "login",
        "rotate Secret/login",
        "rotate Shop Deployment/* spec.template.metadata.annotations.login",
    ),
    Row("failed-is-final", "login", "come_late Secret/login", "late Shop Deployment/* missing"),
    Row("keeps-failed-pod", "till", "fail_pod corner-till", "lost Shop Pod/*-till status.phase"),
    Row("makes-till-once", "till", "evict_pod corner-till", "lost Shop Pod/*-till missing"),
    Row("unready-is-final", "till", "unready_pod corner-till", "unready Shop Pod/*-till metadata.labels.serving"),
    Row("unreachable-is-final", "till", "cut_off corner-till", "unreachable Shop Pod/*-till metadata.labels.serving"),
    Row("waits-for-binding", "till", "late_binding", "binding Shop Pod/*-till missing"),
    Row(
        "trusts-its-cache",
        "till_off_and_on",
        "rewind delete #1",
        "rewind Shop Pod/*-till deleted that should have stayed",
    ),
    Row("posts-again", "stocktaking", "lose_reply create jobs #1", "ending Shop Job/*-stock-* created"),
    Row("counts-in-cache", "stocktaking", "delay_watch added jobs #1", "ending Shop Job/*-stock-* created"),
    Row(
        "forgets-finished-job", "stocktaking", "delete_job Job/corner-stock-*", "finished Shop Job/*-stock-* made again"
    ),
    Row(
        "no-idempotency-key",
        "domain",
        "lose_reply POST registrar.example/records #1",
        "ending Outside/registrar.example state.*",
    ),
    Row(
        "cleans-up-too-widely",
        "domain",
        "neighbour Shop/corner",
        "neighbour Shop ConfigMap/* deleted that should have stayed",
    ),
    Row("trusts-its-cache", "domain", "rewind recreate", "rewind Shop ConfigMap/* deleted that should have stayed"),
]
