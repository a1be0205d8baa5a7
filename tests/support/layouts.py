"""Parts from which tests build small projects, in the layouts that public operators have."""

import textwrap

import yaml

RBAC = "rbac.authorization.k8s.io"


def write(folder, files):
    """A value is a file's text, an object, or a list of objects."""
    for name, content in files.items():
        if not isinstance(content, str):
            content = yaml.safe_dump_all(content if isinstance(content, list) else [content])
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(content))
    return folder


def thing(api_version, kind, name, namespace=None, annotations=None, **rest):
    meta = {"name": name, "namespace": namespace, "annotations": annotations}
    return {"apiVersion": api_version, "kind": kind, "metadata": {k: v for k, v in meta.items() if v}, **rest}


def crd(kind="Shop", group="store.example", api_version="v1"):
    spec = {"type": "object", "required": ["size"], "properties": {"size": {"type": "integer"}}}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    plural = f"{kind.lower()}s"
    definition = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    return thing(
        f"apiextensions.k8s.io/{api_version}", "CustomResourceDefinition", f"{plural}.{group}", spec=definition
    )


def shop(namespace=None, **spec):
    return thing("store.example/v1", "Shop", "corner", namespace, spec=spec or {"size": 1})


def rights(account="shop", namespace=None, bound_in="default", scope="Cluster"):
    """An account, a role and a binding."""
    rules = [{"apiGroups": ["", "store.example"], "resources": ["*"], "verbs": ["*"]}]
    subject = {"kind": "ServiceAccount", "name": account, "namespace": bound_in}
    role = {"apiGroup": RBAC, "kind": f"{scope}Role", "name": account}
    return [
        thing("v1", "ServiceAccount", account, namespace),
        thing(f"{RBAC}/v1", f"{scope}Role", account, rules=rules),
        thing(f"{RBAC}/v1", f"{scope}RoleBinding", account, subjects=[subject], roleRef=role),
    ]


def deployment(name="shop-operator", account="shop", namespace=None, volumes=(), kind="Deployment", **container):
    container = {"name": "main", "image": "example/shop:1", **container}
    pod = {"serviceAccountName": account, "containers": [container], "volumes": list(volumes)}
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    return thing(
        "apps/v1", kind, name, namespace, spec={"selector": {"matchLabels": {"app": name}}, "template": template}
    )


def webhook(name, port=9443):
    """A configuration, and the Service that leads it to the Deployment with this name."""
    hook = {"name": "check.store.example", "clientConfig": {"service": {"name": name, "namespace": "default"}}}
    return [
        thing("v1", "Service", name, spec={"selector": {"app": name}, "ports": [{"port": 443, "targetPort": port}]}),
        thing("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", name, webhooks=[hook]),
    ]


def chart(folder, templates, values="{}"):
    name = folder.rpartition("/")[2]
    files = {f"{folder}/Chart.yaml": f"apiVersion: v2\nname: {name}\nversion: 1.0.0\n", f"{folder}/values.yaml": values}
    return files | {f"{folder}/templates/{file}": content for file, content in templates.items()}


def go_main(*lines, imports=()):
    """Enough of a controller to be taken for one. It is never compiled."""
    imported = "".join(f'\t"{each}"\n' for each in ["flag", "sigs.k8s.io/controller-runtime", *imports])
    body = "".join(f"\t{line}\n" for line in [*lines, "flag.Parse()", "ctrl.NewManager(config, options) // Shop"])
    return f"package main\n\nimport (\n{imported})\n\nfunc main() {{\n{body}}}\n"


GO_MOD = {"go.mod": "module example.com/shop/v2\n"}
KOPF = {"op.py": "import kopf\n\n@kopf.on.create('store.example', 'shops')\ndef create(**_): pass\n"}
INSTALL = {"deploy/all.yaml": [crd(), *rights(), deployment()]}
