"""Which program a survey runs, and with what command."""

from pathlib import Path

import pytest

from harness.project.project import Built
from harness.project.survey import survey
from tests.support.layouts import GO_MOD, INSTALL, crd, deployment, go_main, rights, webhook, write

KOPF = Built("venv/bin/kopf")
PYTHON = Built("venv/bin/python")
HANDLER = "import kopf\n\n@kopf.on.create('shops')\ndef create(**_): pass\n"
CARGO = '[package]\nname = "{}"\n'
RUST_LOOP = "use kube::Client;\nasync fn main() { Controller::new(shops).run().await }\n"


@pytest.fixture
def look(tmp_path):
    return lambda *parts: survey(write(tmp_path, {name: text for part in parts for name, text in part.items()}))


def steps(project):
    return [list(step.words) for build in project.builds for step in build.steps]


def installed_with(*workloads):
    return {"deploy/all.yaml": [crd(), *rights(), *workloads]}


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
    assert steps(project) == [["go", "build", "-o", Built("daemon"), "./cmd/daemon"]]
    assert project.arguments == {"command": [Built("daemon")]}


def test_a_go_module_in_a_subfolder_is_built_there_with_its_tags(look):
    files = {
        "operator/go.mod": "module example.com/shop/operator\n",
        "operator/main.go": go_main(),
        "operator/Dockerfile": 'FROM golang\nRUN go build \\\n -tags=plain,netgo -o m .\nENTRYPOINT ["/m", "serve"]',
    }
    project = look(INSTALL, files)
    assert steps(project) == [["go", "build", "-C", "operator", "-tags=plain", "-o", Built("operator"), "."]]
    assert project.arguments["command"] == [Built("operator"), "serve"]


def test_args_are_kept_with_their_ports_freed_and_without_leader_election(look):
    main = go_main(
        'flag.StringVar(&a, "probe-addr", ":8081", "")',
        'flag.IntVar(&b, "port", defaultPort, "")',
        'flag.IntVar(&c, "database-port", 5432, "")',
        'flag.String("kubeconfig", "", "")',
    )
    args = ["--leader-elect", "--metrics-bind-address", ":8080", "--home=$(HERE)", "--peer=db:5432"]
    env = [
        {"name": "HERE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}},
        {"name": "STATUS_PORT", "value": "7000"},
    ]
    ports = [{"containerPort": 7000, "name": "status"}, {"containerPort": 7001}]
    manifests = installed_with(deployment(args=args, env=env, ports=ports), *webhook("shop-operator"))
    project = look(GO_MOD, manifests, {"main.go": main + "const defaultPort = 9443\n"})

    assert project.arguments["command"][1:] == [
        *("--metrics-bind-address", "127.0.0.1:{port:metrics}", "--home=default", "--peer=db:5432"),
        *("--probe-addr=127.0.0.1:{port:probe}", "--port={port:webhook}", "--kubeconfig={kubeconfig}"),
    ]
    assert project.arguments["env"] == {"STATUS_PORT": "{port:status}"}
    assert "No flag was found for port 7001." in project.notes[0]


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
    assert project.arguments["command"] == {"shop": [Built("two")], "shop-admission": [Built("one")]}
    assert project.arguments["omit"] == ["ValidatingWebhookConfiguration/shop-dashboard"]


def test_a_subcommand_gets_no_flag_of_another(look):
    def subcommand(name, port):
        flags = f'f.StringVar(&a, "{name}-level", "", "")\n f.StringVar(&b, "{name}-addr", ":{port}", "")'
        return f'package cmd\nimport "github.com/spf13/cobra"\nfunc F() {{\n{flags}\n}}\n'

    manifests = installed_with(
        deployment("controller", args=["sync", "--sync-level=1"]), deployment("other", args=["scan", "--scan-level=1"])
    )
    files = {"cmd/sync.go": subcommand("sync", 8080), "cmd/scan.go": subcommand("scan", 8081)}
    project = look(GO_MOD, manifests, files, {"main.go": go_main(imports=["example.com/shop/v2/cmd"])})
    assert project.arguments["command"] == {
        "controller": [Built("shop"), "sync", "--sync-level=1", "--sync-addr=127.0.0.1:{port:sync}"],
        "other": [Built("shop"), "scan", "--scan-level=1", "--scan-addr=127.0.0.1:{port:scan}"],
    }
    assert len(project.builds) == 1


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


def test_a_certificate_for_webhooks_that_no_manifest_registers_is_left_to_the_harness(look):
    volume = {"name": "v", "secret": {"secretName": "shop-cert"}}
    workload = deployment(volumes=[volume], volumeMounts=[{"name": "v", "mountPath": "/v"}])
    files = {"main.go": go_main(), "deploy/service.yaml": webhook("shop-operator")[0]}
    assert look(GO_MOD, installed_with(workload), files).manifests == [
        Path("deploy/all.yaml"),
        Path("deploy/service.yaml"),
    ]


def test_a_stateful_set_gives_its_account_and_its_variables(look):
    workload = deployment(kind="StatefulSet", env=[{"name": "LEVEL", "value": "debug"}])
    project = look(GO_MOD, installed_with(workload), {"main.go": go_main()})
    assert project.arguments == {
        "omit": ["StatefulSet/shop-operator"],
        "command": [Built("shop")],
        "service_account": "default/shop",
        "env": {"LEVEL": "debug"},
    }


def test_a_rust_workspace_with_generated_crds(look):
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["crates/*"]\n',
        "crates/app/Cargo.toml": CARGO.format("app") + '[dependencies]\nlogic = {path = "../logic"}\n',
        "crates/app/src/main.rs": "async fn main() { logic::run().await }",
        "crates/app/src/bin/crdgen.rs": 'fn main() { print!("{}", to_string(&Shop::crd())) }',
        "crates/logic/Cargo.toml": CARGO.format("logic"),
        "crates/logic/src/lib.rs": RUST_LOOP,
        "docker/Dockerfile": 'FROM scratch\nENTRYPOINT ["/app"]\nCMD ["run"]\n',
        "deploy/all.yaml": [*rights(), deployment()],
    }
    project = look(files)
    assert project.arguments["command"] == [Path("target/debug/app"), "run"]
    assert project.manifests == [Built("crdgen.yaml"), Path("deploy/all.yaml")]
    assert [Path("target/debug/crdgen")] in steps(project)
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
    liveness = "--liveness=http://127.0.0.1:{port:liveness}/healthz"
    assert project.arguments["command"] == [KOPF, "run", Path("src/handlers.py"), liveness]
    assert steps(project)[1] == [PYTHON, "-m", "pip", "install", "--quiet", "-r", "src/requirements.txt"]


def test_kopf_handlers_in_a_package_are_loaded_once(look):
    files = {
        "pyproject.toml": '[tool.poetry.dependencies]\npython = "^3.11"\nkopf = "^1.37"\nrich = {version = "~13.1"}\n',
        "src/shop/__init__.py": "",
        "src/shop/a.py": HANDLER,
        "src/shop/main.py": "from . import a\n" + HANDLER,
    }
    project = look(INSTALL, files)
    assert project.arguments["command"] == [KOPF, "run", "-m", "shop.main", "--all-namespaces"]
    assert project.arguments["env"] == {"PYTHONPATH": Path("src")}
    assert steps(project)[1][5:] == ["kopf>=1.37,==1.*", "rich>=13.1,==13.1.*"]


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
    assert steps(project)[1][5:] == ["--editable", "."]


def test_args_that_name_files_of_the_image_are_kept_from_a_pod(look):
    workload = deployment(command=["kopf"], args=["run", "-A", "/app/op.py"])
    project = look(installed_with(workload), {"op.py": HANDLER + "load_incluster_config()\n"})
    passing_on = ["sh", "-c", 'exec "${1}" "${2}" "${3}" "${4}"', "sh"]
    assert project.arguments["command"] == [*passing_on, KOPF, "run", Path("op.py"), "-A"]


def test_files_that_the_image_would_have_are_taken_from_the_project(look):
    workload = deployment(command=["python", "/app/op.py"], args=["--config=/etc/shop/settings.toml"])
    script = "import kubernetes\nopen('templates/pod.j2')\nWatch()\n"
    project = look(
        installed_with(workload), {"src/op.py": script, "src/templates/pod.j2": "", "conf/settings.toml": ""}
    )
    assert project.arguments["command"] == [
        *("sh", "-c", 'cd "$0" && exec "$@"', Path("src")),
        *(PYTHON, Path("src/op.py"), "--config", Path("conf/settings.toml")),
    ]


def test_a_scaffold_s_webhook_server_is_turned_off_if_no_webhook_is_installed(look):
    main = {"main.go": go_main('os.Getenv("ENABLE_WEBHOOKS")')}
    assert look(GO_MOD, INSTALL, main).arguments["env"] == {"ENABLE_WEBHOOKS": "false"}
    assert "env" not in look(installed_with(deployment(), *webhook("shop-operator"))).arguments


def test_a_proxy_that_comes_first_in_the_pod_is_not_taken_for_the_controller(look):
    workload = deployment(args=["--own"])
    workload["spec"]["template"]["spec"]["containers"].insert(0, {"name": "metrics-proxy", "args": ["--upstream=x"]})
    assert look(GO_MOD, installed_with(workload), {"main.go": go_main()}).arguments["command"][1:] == ["--own"]
