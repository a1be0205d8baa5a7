"""A crash's message and the project's own frame, in the forms that each language and logger prints."""

import json
import textwrap

import pytest

from harness.timeline.crashes import crashes_in

NIL = "runtime error: invalid memory address or nil pointer dereference"
GO_STACK = """goroutine 151 [running]:
k8s.io/apimachinery/pkg/util/runtime.logPanic({0x1d, 0xc0}, {0x19, 0x2b})
\t/go/pkg/mod/k8s.io/apimachinery@v0.32.3/pkg/util/runtime/runtime.go:107 +0xbc
site-operator/internal/controller.(*SiteReconciler).Reconcile.func1()
\t/workspace/internal/controller/site.go:40 +0x112
panic({0x19?, 0x2b?})
\t/usr/local/go/src/runtime/panic.go:791 +0x132
k8s.io/apimachinery/pkg/api/resource.(*Quantity).String(...)
\tk8s.io/apimachinery@v0.32.3/pkg/api/resource/quantity.go:450
site-operator/internal/controller.(*SiteReconciler).claim.func2(0xc0)
\t/workspace/internal/controller/claim.go:88 +0x1f
sort.Slice({0x48, 0x2f}, 0x2f)
\t/usr/local/go/src/sort/slice.go:29 +0xb0
site-operator/internal/controller.(*SiteReconciler).Reconcile(0xc0, {0x1d, 0xc0})
\t/workspace/internal/controller/site.go:52 +0x2a
"""
GO_FIELDS = {"controller": "site", "panic": NIL, "panicGoValue": f'"{NIL}"', "stacktrace": GO_STACK}
IN_GO = f"a panic in controller.(*SiteReconciler).claim (controller/claim.go:88): {NIL}"

TRACEBACK = """Traceback (most recent call last):
  File "/app/site/handlers.py", line 9, in create
    read()
kubernetes.client.exceptions.ApiException: (404)
Reason: Not Found

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "/venv/lib/python3.12/site-packages/kopf/_core/actions/execution.py", line 276, in execute_handler_once
    result = await invoke_handler(
  File "/app/site/handlers.py", line 21, in port_of
    return spec["port"]
  File "/venv/lib/python3.12/site-packages/kopf/_cogs/structs/dicts.py", line 303, in __getitem__
    return resolve(self._src, self._path + (item,))
KeyError: 'port'"""
KOPF = "Handler 'create' failed with an exception. Will retry."
IN_PYTHON = "in port_of (site/handlers.py:21): KeyError: 'port'"

JAVA = """io.javaoperatorsdk.operator.OperatorException: java.lang.NullPointerException: spec
\tat io.javaoperatorsdk.operator.processing.Controller.reconcile(Controller.java:134)
Caused by: java.lang.NullPointerException: spec
\tat java.base/java.util.Objects.requireNonNull(Objects.java:235)
\tat com.example.SiteReconciler.lambda$reconcile$0(SiteReconciler.java:31)
\t... 9 more"""
IN_JAVA = "in SiteReconciler.reconcile (SiteReconciler.java:31): java.lang.NullPointerException: spec"

RUST_BACKTRACE = """stack backtrace:
   0: core::option::Option<T>::unwrap
             at /rustc/5980/library/core/src/option.rs:1016:21
   1: site::port_of::{{closure}}
             at ./src/main.rs:9:5"""
SLIP = "an exception that its handler did not catch"
LATER = "2030-01-01T00:00:01Z\tERROR\tfailed\nmain.other\n\t/workspace/main.go:1"

LOGS = {
    "go": (f"panic: {NIL} [recovered]\n\tpanic: {NIL}\n[signal SIGSEGV]\n\n{GO_STACK}", IN_GO),
    "zap": (f"2030-01-01T00:00:00Z\tERROR\tObserved a panic\t{json.dumps(GO_FIELDS)}", IN_GO),
    "zap as json": (json.dumps({"msg": "Observed a panic"} | GO_FIELDS, separators=(",", ":")), IN_GO),
    "klog": (f'E0101 a.go:1] "Observed a panic" panic="{NIL}" stacktrace=<\n' + textwrap.indent(GO_STACK, "\t"), IN_GO),
    "webhook": (f"2030/01/01 http: panic serving 127.0.0.1:1: {NIL}\n{GO_STACK}", IN_GO),
    "no stack": ('{"msg":"Observed a panic in reconciler: nil map","a":"b"}', "a panic: nil map"),
    "kopf": (f"[2030-01-01 00:00:00] {KOPF}\n{TRACEBACK}", f"{SLIP} {IN_PYTHON}"),
    "kopf as json": (json.dumps({"message": KOPF, "at": "2030-01-01", "exc_info": TRACEBACK}), f"{SLIP} {IN_PYTHON}"),
    "thread": (f"Exception in thread Thread-1:\n{TRACEBACK}", f"an exception that nothing caught {IN_PYTHON}"),
    "java": (f"12:00:00 ERROR Error during event processing\n{JAVA}", f"{SLIP} {IN_JAVA}"),
    "java thread": (f'Exception in thread "main" {JAVA}', f"an exception that nothing caught {IN_JAVA}"),
    "rust": ("thread 'main' (7) panicked at src/main.rs:9:5:\nno port", "a panic in src/main.rs:9: no port"),
    "old rust": ("thread 'main' panicked at 'no port', src/main.rs:9:5", "a panic in src/main.rs:9: no port"),
    "rust backtrace": (
        f"thread 'main' panicked at src/main.rs:9:5:\nno port\n{RUST_BACKTRACE}",
        "a panic in site::port_of (src/main.rs:9): no port",
    ),
}


@pytest.mark.parametrize(("log", "told"), LOGS.values(), ids=LOGS)
def test_a_crash_is_told_by_its_message_and_the_projects_own_frame(log, told):
    (crash,) = crashes_in(f"starting\n{log}\n{LATER}".splitlines())
    assert (crash.index, str(crash)) == (1, told)
    assert not any(character.isdigit() for character in crash.function)


def test_a_bare_traceback_counts_only_where_the_process_ended_with_it():
    lines = TRACEBACK.splitlines()
    assert crashes_in(lines) == crashes_in([*lines, *["going on"] * 9], has_exited=True) == []
    assert [each.function for each in crashes_in(lines, has_exited=True)] == ["port_of"]
    assert len(crashes_in([KOPF, *lines], has_exited=True)) == 1


def test_a_handler_is_not_blamed_for_a_later_traceback():
    assert crashes_in([KOPF, "[2030-01-01 00:00:01] Ignoring this:", *TRACEBACK.splitlines()]) == []


@pytest.mark.parametrize("order", [("read", "write"), ("write", "read")])
def test_a_race_has_one_function_whichever_access_is_told_first(order):
    accesses = [f"At 0x1 by goroutine 7:\n  main.{name}()\n      /app/main.go:3 +0x1\n" for name in order]
    (crash,) = crashes_in(("WARNING: DATA RACE\n" + "\n".join(accesses)).splitlines())
    assert str(crash) == "a data race in main.read (app/main.go:3): it races with main.write (app/main.go:3)"
