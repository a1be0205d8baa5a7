"""From a container's command to one for this machine: the same arguments, on ports that no other run has."""

import re
from pathlib import Path

from harness.api.client import Object
from harness.project import objects
from harness.project.objects import dig, items, name_of
from harness.project.pairing import Pair, is_called
from harness.project.project import Word
from harness.project.tree import Tree

WEBHOOK = "webhook"  # the harness sends a release's webhooks to the port with this name

_ADDRESS = re.compile(
    r"(?P<scheme>\w+://)?(?P<host>|0\.0\.0\.0|\[::\]|localhost|127\.0\.0\.1):(?P<port>[1-9]\d+)(?P<path>/.*)?"
)
_LISTENS = re.compile(
    r"bind|listen|metric|probe|health|live|pprof|profil|webhook|secure|admin|debug|^-*(https?-?)?(port|addr\w*)$"
)
_ELECTS = re.compile(r"--?(enable-)?leader-elect(ion)?(=true)?")
_VARIABLE = re.compile(r"\$\((\w+)\)|\$\{(\w+)\}|\$(\w+)")
_RELATIVE_FILE = re.compile(r"""["']([\w.][-\w./]*\.(?!py["'])\w+)["']""")
_KUBECONFIG_FLAGS = ("kubeconfig", "kube-config")
_USUAL_CERTIFICATES = "k8s-webhook-server/serving-certs"
_DESCRIBES_THE_IMAGE = re.compile(r"PATH|HOME|USER|LANG|LC_\w+|(PYTHON|PIP|UV|POETRY|VIRTUAL|GO|CGO|SSL)\w*")


def why_it_needs_a_pod(pair: Pair, installed: list[Object]) -> str:
    """Empty if a plain process will do."""
    if pair.executable.needs_pod:
        return "its code reads the credentials or the namespace that only a pod has"
    if not pair.workload:
        return ""
    container = objects.controller_container(pair.workload)
    volumes = {each.get("name"): each for each in items(objects.pod_of(pair.workload), "volumes")}
    issued = {dig(each, "spec", "secretName") for each in objects.of_kind(installed, "Certificate")}
    for mount in items(container, "volumeMounts"):
        path, volume = str(mount.get("mountPath")).rstrip("/"), volumes.get(mount.get("name"), {})
        is_named = any(path in word for word in pair.command)
        # The harness hands over a webhook's certificate without a pod, if it is where a flag or the default says.
        is_handed_over = path.endswith(_USUAL_CERTIFICATES) or is_named
        if dig(volume, "secret", "secretName") in issued - {None} and is_handed_over:
            continue
        has_content = volume.keys() & {"configMap", "secret", "projected", "downwardAPI"}
        if has_content or (path != "/tmp" and (is_named or f'"{path}' in pair.executable.code)):
            return f"it has files in {path}"
    known = _literal_variables(pair.workload)
    if any(name not in known for word in pair.command for name in re.findall(r"\$\((\w+)\)", word)):
        return "its args use variables"
    return ""


class HostCommand:
    """One pair's command and environment. `fixed_ports` are those that it declares and that couldn't be freed."""

    def __init__(self, pair: Pair, installed: list[Object], tree: Tree, *, as_pod: bool) -> None:
        self._pair, self._tree = pair, tree
        self._container = objects.controller_container(pair.workload) if pair.workload else {}
        self._webhook_ports = _webhook_ports(pair.workload, installed) if pair.workload else set()
        self._is_called = pair.workload is not None and is_called(pair.workload, installed)
        self.notes: list[str] = []
        self._freed: dict[int, str] = {}
        self.words = self._in_its_folder(self._words(as_pod=as_pod))
        self.env = self._env()
        self.fixed_ports = sorted(self._declared_ports().keys() - self._freed.keys())

    def _words(self, *, as_pod: bool) -> list[Word]:
        executable = self._pair.executable
        arguments = executable.arguments(self._pair.command)
        freed = self._with_own_files(self._with_free_ports(self._expanded(arguments)))
        more = self._flags_to_add(arguments)
        if not as_pod:
            # Without a pod's files, a process can't tell in which namespace to keep its Lease.
            return [*executable.program, *(word for word in freed if not _ELECTS.fullmatch(str(word))), *more]

        appended = objects.words(self._container, "args")  # the harness adds these, and frees their ports
        own = len(arguments) - len(appended)
        names_own_files = any(isinstance(word, Path) for word in freed)
        if own >= 0 and arguments[own:] == appended and not names_own_files:
            has_subcommand = bool(appended) and not appended[0].startswith("-")
            if not (has_subcommand and more):
                return [*executable.program, *self._with_free_ports(self._expanded(arguments[:own])), *more]
        # The args name files of the image, or must come before our flags. The shell passes on all but them.
        self.notes.append(
            "The command starts with `sh`, which keeps as_pod=True from adding the Deployment's args again."
        )
        words = [*executable.program, *freed, *more]
        passed_on = " ".join(f'"${{{number}}}"' for number in range(1, len(words) + 1))
        return ["sh", "-c", f"exec {passed_on}", "sh", *words]

    def _in_its_folder(self, words: list[Word]) -> list[Word]:
        """A script that opens files by relative paths must start where they are."""
        executable = self._pair.executable
        if executable.language == "Python":
            named = set(_RELATIVE_FILE.findall(executable.code))
            for folder in executable.source.parents:
                if any(self._tree.has(folder / name) for name in named):
                    return ["sh", "-c", 'cd "$0" && exec "$@"', folder, *words]
        return words

    def _with_own_files(self, arguments: list[str]) -> list[Word]:
        """A file that is copied into the image, such as a configuration, is taken from the project."""
        mounts = tuple(str(each.get("mountPath")) for each in items(self._container, "volumeMounts"))
        words: list[Word] = []
        for word in arguments:
            name, _, value = word.partition("=") if word.startswith("-") else ("", "", word)
            is_in_the_image = re.fullmatch(r"/\S+\.\w+", value) and not value.startswith(mounts)
            own = self._tree.copied_to(value) if is_in_the_image else None
            words += [*filter(None, [name]), own] if own else [word]
        return words

    def _expanded(self, arguments: list[str]) -> list[str]:
        """A word with a variable that has no value here is dropped, with the flag that it belongs to."""
        known = (self._pair.image.env if self._pair.image else {}) | _literal_variables(self._pair.workload)
        expanded: list[str] = []
        for word in arguments:
            word = _VARIABLE.sub(lambda use: known.get(use[1] or use[2] or use[3], use[0]), word)
            if "$" not in word:
                expanded.append(word)
            elif expanded and not word.startswith("-") and re.fullmatch(r"-[-\w]+", expanded[-1]):
                expanded.pop()
        return expanded

    def _with_free_ports(self, arguments: list[str]) -> list[str]:
        freed = []
        for previous, word in zip(["", *arguments], arguments, strict=False):
            name, equals, value = word.partition("=")
            if word.startswith("-") and equals:
                word = f"{name}={self._free(name, value)}"
            elif previous.startswith("-") and "=" not in previous:
                word = self._free(previous, word)
            freed.append(word)
        return freed

    def _flags_to_add(self, arguments: list[str]) -> list[str]:
        """For ports that it opens unasked, and for a program that doesn't heed KUBECONFIG."""
        executable = self._pair.executable
        used = {word.lstrip("-").partition("=")[0] for word in arguments if word.startswith("-")}
        added: dict[str, str] = {}
        for flag in executable.flags:
            if flag.name not in used and executable.accepts(flag, arguments):
                value = "{kubeconfig}" if flag.name in _KUBECONFIG_FLAGS else self._free(flag.name, flag.default)
                if value != flag.default:
                    added[flag.name] = f"--{flag.name}={value}"
        return list(added.values())

    def _free(self, name: str, value: str) -> str:
        """The value of a flag or a variable, with a placeholder for its port if it is one to listen on."""
        name = re.sub(r"(?<=[a-z])(?=[A-Z])|[_.]", "-", name.lstrip("-")).lower()
        address = _ADDRESS.fullmatch(value)
        if address:
            number, is_a_port = int(address["port"]), True
        else:
            number, is_a_port = int(value) if value.isdecimal() else 0, bool(re.search(r"\bport$", name))
        is_wildcard = address is not None and address["host"] in ("", "0.0.0.0", "[::]")
        listens = is_wildcard or number in self._declared_ports() or (_LISTENS.search(name) and "service" not in name)
        if not (number and is_a_port and listens):
            return value

        if number in self._webhook_ports or (WEBHOOK in name and not self._webhook_ports):
            label = WEBHOOK
        elif number in self._declared_ports():  # under this name, a Service still leads to it
            label = self._declared_ports()[number]
        else:
            label = re.sub(r"(-?\b(bind|listen|addr|address|port)\b)+", "", name).strip("-") or "main"
            label = f"{label}-{number}" if label in [WEBHOOK, *self._freed.values()] else label
        placeholder = f"{{port:{self._freed.setdefault(number, label)}}}"
        return f"{address['scheme'] or ''}127.0.0.1:{placeholder}{address['path'] or ''}" if address else placeholder

    def _env(self) -> dict[str, Word]:
        env: dict[str, Word] = dict(self._pair.executable.env)
        from_workload = _literal_variables(self._pair.workload)
        listed = {each.get("name") for each in items(self._container, "env")}
        for name, value in (self._pair.image.env if self._pair.image else {}).items():
            is_setting = not _DESCRIBES_THE_IMAGE.fullmatch(name) and "$" not in value and not value.startswith("/")
            if is_setting and name not in listed and name in self._pair.executable.code:
                env[name] = self._free(name, value)
        # kubebuilder's switch. With no webhook installed, there is no certificate for its server to start with.
        if '"ENABLE_WEBHOOKS"' in self._pair.executable.code and not self._is_called:
            env["ENABLE_WEBHOOKS"] = "false"
        # Only a Deployment's variables reach the process by themselves.
        is_passed_on = self._pair.workload is None or self._pair.workload["kind"] == "Deployment"
        for name, value in from_workload.items():
            if self._free(name, value) != value or not is_passed_on:
                env[name] = self._free(name, value)
        return env

    def _declared_ports(self) -> dict[int, str]:
        """The name of each."""
        declared = {each.get("containerPort"): each.get("name") for each in items(self._container, "ports")}
        return {number: str(name or number) for number, name in declared.items() if isinstance(number, int)}


def _literal_variables(workload: Object | None) -> dict[str, str]:
    """Those whose values the manifests alone tell."""
    if not workload:
        return {}
    fields = {"metadata.namespace": workload["metadata"].get("namespace"), "metadata.name": name_of(workload)}
    known = {}
    for variable in items(objects.controller_container(workload), "env"):
        is_looked_up = "valueFrom" in variable
        value = (
            fields.get(dig(variable, "valueFrom", "fieldRef", "fieldPath"))
            if is_looked_up
            else variable.get("value", "")
        )
        if value is not None:
            known[str(variable.get("name"))] = str(value)
    return known


def _webhook_ports(workload: Object, installed: list[Object]) -> set[int]:
    """The container's ports to which the API server's calls go."""
    named = {
        each.get("name"): each.get("containerPort") for each in items(objects.controller_container(workload), "ports")
    }
    ports = set()
    for reference in (each for content in installed for each in objects.services_called_by(content)):
        for port in items(objects.service_of(workload, reference, installed), "spec", "ports"):
            if port.get("port") == reference.get("port", 443):
                target = port.get("targetPort", port["port"])
                ports.add(named.get(target, target))
    return {each for each in ports if isinstance(each, int)}
