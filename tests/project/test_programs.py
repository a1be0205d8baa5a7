"""Which program a survey runs, and with what command."""

import shlex
import shutil
from collections import ChainMap

import pytest

from harness.project.survey import Unsure, survey
from tests.support.layouts import GO_MOD, INSTALL, crd, deployment, go_main, rights, webhook, write

KOPF = ".kube-harness/venv/bin/kopf"
PYTHON = ".kube-harness/venv/bin/python"
HANDLER = "import kopf\n\n@kopf.on.create('shops')\ndef create(**_): pass\n"
CARGO = '[package]\nname = "{}"\n'
RUST_LOOP = "use kube::Client;\nasync fn main() { Controller::new(shops).run().await }\n"


@pytest.fixture
def look(tmp_path):
    return lambda *parts, **given: survey(write(tmp_path, dict(ChainMap(*parts))), **given)


def steps(project):
    return [shlex.split(line) for build in project.builds for line in build.splitlines()]


def installed_by_pip(project):
    return next(words[3:] for words in steps(project) if words[0].endswith("/pip"))


def installed_with(*workloads):
    return {"deploy/all.yaml": [crd(), *rights(), *workloads]}


@pytest.mark.go
def test_a_go_controller_is_found_through_its_imports_among_other_programs(look):
    project = look(
        GO_MOD,
        INSTALL,
        {
            "cmd/kubectl-shop/main.go": 'package main\nimport "k8s.io/client-go/kubernetes"\nfunc main() {}\n',
            "cmd/daemon/start.go": 'package main\nimport app "example.com/shop/v2/pkg/app"\nfunc main() {}\n',
            "pkg/app/app.go": 'package app\nimport "k8s.io/client-go/informers"\nfunc F() { NewInformer() }',
            "hack/gen/main.go": go_main(),
            "examples/demo/main.go": go_main(),
        },
    )
    assert steps(project) == [["go", "build", "-o", ".kube-harness/daemon", "./cmd/daemon"]]
    assert project.arguments["command"] == [".kube-harness/daemon"]


def test_a_go_module_in_a_subfolder_is_built_there_with_its_tags(look):
    files = {
        "operator/go.mod": "module example.com/shop/operator\n",
        "operator/main.go": go_main(),
        "operator/Dockerfile": 'FROM golang\nRUN go build \\\n -tags=plain,netgo -o m .\nENTRYPOINT ["/m", "serve"]',
    }
    project = look(INSTALL, files)
    assert steps(project) == [["go", "build", "-C", "operator", "-tags=plain", "-o", "../.kube-harness/operator", "."]]
    assert project.arguments["command"] == [".kube-harness/operator", "serve"]


@pytest.mark.go
def test_args_are_kept_without_leader_election(look):
    args = ["--leader-elect", "--metrics-bind-address", ":8080", "--home=$(HERE)"]
    env = [{"name": "HERE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}]
    main = go_main('flag.String("kubeconfig", "", "")')
    project = look(GO_MOD, installed_with(deployment(args=args, env=env)), {"main.go": main})
    assert project.arguments["command"][1:] == [*args[1:3], "--home=default", "--kubeconfig={kubeconfig}"]


@pytest.mark.go
def test_of_two_programs_that_nothing_tells_apart_the_user_chooses(look):
    files = {"cmd/one/main.go": go_main(), "cmd/two/main.go": go_main()}
    with pytest.raises(Unsure, match=r"--command cmd/one\n  --command cmd/two\n"):
        look(GO_MOD, INSTALL, files)
    assert look(command=["./cmd/two"]).builds == ["go build -o .kube-harness/two ./cmd/two"]


@pytest.mark.go
@pytest.mark.parametrize(
    "source",
    [{".ko.yaml": "builds: [{id: shop, main: ./cmd/two}]"}, {"Dockerfile": 'FROM scratch\nENTRYPOINT ["/two"]'}],
)
def test_a_build_file_tells_two_programs_apart(look, source):
    project = look(GO_MOD, INSTALL, source, {"cmd/one/main.go": go_main(), "cmd/two/main.go": go_main()})
    assert project.arguments["command"] == [".kube-harness/two"]


@pytest.mark.go
def test_the_manifests_must_hold_the_crd_of_each_controller_in_kubebuilders_list(look):
    listed = {"PROJECT": "resources: [{kind: Till, controller: true, api: {crdVersion: v1}}]"}
    with pytest.raises(Unsure, match="no CRD for Till"):
        look(GO_MOD, INSTALL, listed, {"main.go": go_main() + "type Till struct {}"})


@pytest.mark.go
def test_crds_that_were_never_generated_are_said(look):
    with pytest.raises(Unsure, match="make manifests"):
        look(GO_MOD, {"deploy/all.yaml": [*rights(), deployment()], "main.go": go_main("// +kubebuilder:object:root")})


def test_a_command_of_the_users_own_gets_the_deployments_args_unless_it_has_some(look):
    files = installed_with(deployment(args=["-v=2"])) | {"Main.java": ""}
    assert look(files, command=["bin/shop"]).arguments["command"] == ["bin/shop", "-v=2"]
    assert look(command=["java", "-jar", "shop.jar"]).arguments["command"] == ["java", "-jar", "shop.jar"]


@pytest.mark.go
def test_each_deployment_gets_its_own_program_and_a_dashboard_none(look):
    manifests = installed_with(
        deployment("shop", command=["/boss"]),
        deployment("shop-admission", command=["/gate"]),
        deployment("shop-dashboard", image="example/web:1"),
        *webhook("shop-admission"),
        *webhook("shop-dashboard"),
    )
    files = {
        "cmd/one/main.go": go_main(),
        "cmd/two/main.go": go_main(),
        "Makefile": "all:\n\t$(GO) build -o bin/gate cmd/one/main.go\n\tgo build -o bin/boss ./cmd/two\n",
    }
    project = look(GO_MOD, manifests, files)
    assert project.arguments["command"] == {"shop": [".kube-harness/two"], "shop-admission": [".kube-harness/one"]}
    assert project.arguments["omit"] == ["ValidatingWebhookConfiguration/shop-dashboard"]


@pytest.mark.go
def test_one_program_serves_a_deployment_for_each_subcommand(look):
    manifests = installed_with(deployment("controller", args=["sync"]), deployment("other", args=["scan"]))
    project = look(GO_MOD, manifests, {"main.go": go_main()})
    assert project.arguments["command"] == {
        "controller": [".kube-harness/shop", "sync"],
        "other": [".kube-harness/shop", "scan"],
    }
    assert len(project.builds) == 1


@pytest.mark.go
@pytest.mark.parametrize(
    ("line", "volume", "as_pod"),
    [
        ("rest.InClusterConfig()", {"emptyDir": {}}, True),
        ("", {"configMap": {"name": "settings"}}, True),
        ("", {"emptyDir": {}}, False),
    ],
)
def test_a_pod_is_asked_for_only_where_it_is_needed(look, line, volume, as_pod):
    workload = deployment(
        args=["-v=2"], volumes=[{"name": "v", **volume}], volumeMounts=[{"name": "v", "mountPath": "/v"}]
    )
    project = look(GO_MOD, installed_with(workload), {"main.go": go_main(line)})
    assert project.arguments.get("as_pod", False) == as_pod
    assert project.arguments["command"][1:] == ([] if as_pod else ["-v=2"])  # a pod brings its args
    assert [each["metadata"]["name"] for each in project.manifests[1:]] == ["settings"] * ("configMap" in volume)


@pytest.mark.go
def test_a_certificate_for_webhooks_that_no_manifest_registers_is_left_to_the_harness(look):
    volume = {"name": "v", "secret": {"secretName": "shop-cert"}}
    workload = deployment(volumes=[volume], volumeMounts=[{"name": "v", "mountPath": "/v"}])
    files = {"main.go": go_main(), "deploy/service.yaml": webhook("shop-operator")[0]}
    assert look(GO_MOD, installed_with(workload), files).manifests == [
        "deploy/all.yaml",
        "deploy/service.yaml",
    ]


@pytest.mark.go
def test_a_stateful_set_gives_its_account_and_its_variables(look):
    workload = deployment(kind="StatefulSet", env=[{"name": "LEVEL", "value": "debug"}])
    project = look(GO_MOD, installed_with(workload), {"main.go": go_main()})
    assert project.arguments == {
        "omit": ["StatefulSet/shop-operator"],
        "command": [".kube-harness/shop"],
        "service_account": "default/shop",
        "env": {"LEVEL": "debug"},
        "files": {},
    }


@pytest.mark.skipif(not shutil.which("cargo"), reason="needs Cargo")
def test_a_rust_workspace_with_generated_crds(look):
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["crates/*"]\n',
        "crates/app/Cargo.toml": CARGO.format("app") + '[dependencies]\nlogic = {path = "../logic"}\n',
        "crates/app/src/main.rs": "async fn main() { logic::run().await }",
        "crates/app/src/bin/crdgen.rs": 'fn main() { print!("{}", to_string(&Shop::crd())) }',
        "crates/logic/Cargo.toml": CARGO.format("logic") + '[dependencies]\nkube = "1"\n',
        "crates/logic/src/lib.rs": RUST_LOOP,
        "docker/Dockerfile": 'FROM scratch\nENTRYPOINT ["/app"]\nCMD ["run"]\n',
        "deploy/all.yaml": [*rights(), deployment()],
    }
    project = look(files)
    assert project.arguments["command"] == ["target/debug/app", "run"]
    assert project.manifests == [".kube-harness/crdgen.yaml", "deploy/all.yaml"]
    assert ["target/debug/crdgen", ">", ".kube-harness/crdgen.yaml"] in steps(project)
    assert ["cargo", "build", "--bin", "app", "--target-dir", "target", "--manifest-path", "crates/app/Cargo.toml"] in (
        steps(project)
    )


def test_kopf_is_started_as_its_image_starts_it(look):
    files = {
        "Dockerfile": 'FROM python\nCOPY src /app\nENTRYPOINT ["tini", "--", "/start.sh"]\n',
        "start.sh": 'exec kopf run \\\n  --liveness=http://0.0.0.0:8080/healthz -n "$NS" /app/handlers.py "$@"\n',
        "src/handlers.py": HANDLER,
        "src/unused.py": HANDLER,
        "src/requirements.txt": "kopf==1.37\nkubernetes==28.1\n",
    }
    project = look(INSTALL, files)
    liveness = "--liveness=http://0.0.0.0:8080/healthz"
    assert project.arguments["command"] == [KOPF, "run", "src/handlers.py", liveness]
    assert installed_by_pip(project) == ["-r", "src/requirements.txt"]


def test_kopf_handlers_in_a_package_are_loaded_once(look):
    files = {
        "pyproject.toml": '[tool.poetry.dependencies]\npython = "^3.11"\nkopf = "^1.37"\nrich = {version = "~13.1"}\n',
        "src/shop/__init__.py": "",
        "src/shop/a.py": HANDLER,
        "src/shop/main.py": "from . import a\n" + HANDLER,
    }
    project = look(INSTALL, files)
    assert project.arguments["command"] == [KOPF, "run", "-m", "shop.main", "--all-namespaces"]
    assert project.arguments["env"] == {"PYTHONPATH": "src"}
    assert installed_by_pip(project) == ["kopf>=1.37,==1.*", "rich>=13.1,==13.1.*"]


def test_a_python_console_script_that_logs_in_as_a_pod(look):
    files = {
        "pyproject.toml": '[build-system]\n[project]\nname = "shop"\ndependencies = ["kubernetes"]\n'
        'scripts = {shopd = "shop.cli:main"}\n',
        "shop/__init__.py": "",
        "shop/cli.py": "import kubernetes\ndef main():\n    load_incluster_config()\n    Watch()\n",
    }
    project = look(installed_with(deployment(command=["shopd"], args=["--fast"])), files)
    assert project.arguments["command"] == [PYTHON, "-c", "from shop.cli import main; main()"]
    assert project.arguments["as_pod"]
    assert installed_by_pip(project) == ["--editable", "."]


def test_args_that_name_files_of_the_image_are_kept_from_a_pod(look):
    workload = deployment(command=["kopf"], args=["run", "-A", "/app/op.py"])
    project = look(installed_with(workload), {"op.py": HANDLER + "load_incluster_config()\n"})
    assert project.arguments["command"] == ["sh", "-c", f"exec {KOPF} run op.py -A"]


def test_files_that_the_image_would_have_are_taken_from_the_project(look):
    workload = deployment(command=["python", "/app/op.py"], args=["--config=/etc/shop/settings.toml"])
    script = "import kubernetes\nopen('templates/pod.j2')\nWatch()\n"
    project = look(
        installed_with(workload), {"src/op.py": script, "src/templates/pod.j2": "", "conf/settings.toml": ""}
    )
    assert project.arguments["command"] == [PYTHON, "src/op.py", "--config=conf/settings.toml"]
    assert project.arguments["files"] == {"templates/pod.j2": "src/templates/pod.j2"}


def test_a_script_that_the_image_links_to_is_told_from_its_namesakes(look):
    files = {
        "Dockerfile": 'FROM python\nENTRYPOINT ["kopf", "run", "-A"]\nCMD ["main.py"]\n',
        "sidecar/Dockerfile": 'FROM python\nCMD ["python", "main.py"]\n',
        "sidecar/main.py": "# not for kopf\nimport http",
        "shop/operator/main.py": HANDLER,
    }
    assert look(INSTALL, files).arguments["command"] == [KOPF, "run", "shop/operator/main.py", "-A"]


@pytest.mark.go
def test_a_scaffold_s_webhook_server_is_turned_off_if_no_webhook_is_installed(look):
    main = {"main.go": go_main('os.Getenv("ENABLE_WEBHOOKS")')}
    assert look(GO_MOD, INSTALL, main).arguments["env"] == {"ENABLE_WEBHOOKS": "false"}
    assert not look(installed_with(deployment(), *webhook("shop-operator"))).arguments["env"]


@pytest.mark.go
def test_a_proxy_that_comes_first_in_the_pod_is_not_taken_for_the_controller(look):
    workload = deployment(args=["--own"])
    workload["spec"]["template"]["spec"]["containers"].insert(0, {"name": "metrics-proxy", "args": ["--upstream=x"]})
    assert look(GO_MOD, installed_with(workload), {"main.go": go_main()}).arguments["command"][1:] == ["--own"]
