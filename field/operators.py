"""The public operators that these tests know, and where each is in the folder that `make field FIELD=DIR` names."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.project import settings

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Operator:
    """One commit of a public repository, and the built programs that its checkout must have."""

    name: str
    repository: str
    revision: str
    programs: tuple[str, ...] = ("bin/manager",)

    def checkout(self) -> Path:
        if not os.environ.get("FIELD"):
            pytest.fail("Name the folder with the operators: make field FIELD=DIR", pytrace=False)
        folder = Path(os.environ["FIELD"], self.name).absolute()
        missing = [str(folder / each) for each in self.programs if not (folder / each).is_file()]
        if not folder.is_dir():
            missing.insert(0, f"{folder}, a checkout of {self.repository} at {self.revision}")
        if missing:
            pytest.fail(f"Missing for {self.name}: {'; '.join(missing)}.", pytrace=False)
        return folder

    def copy(self, to: Path) -> Path:
        """A checkout that a test may write in. Its programs are links to the built ones."""
        built = {Path(each).parts[0] for each in self.programs}
        source = self.checkout()
        shutil.copytree(source, to, symlinks=True, ignore=lambda folder, _: built if Path(folder) == source else ())
        for name in built:
            (to / name).symlink_to(source / name)
        return to

    def with_settings(self, to: Path) -> Path:
        """A copy with the kube-harness.toml that gets its main sample healthy."""
        shutil.copy(HERE / "settings" / f"{self.name}.toml", self.copy(to) / settings.NAME)
        return to


OPERATORS = {
    each.name: each
    for each in [
        Operator("cnpg", "cloudnative-pg/cloudnative-pg", "a95a534db"),
        Operator("crate", "crate/crate-operator", "6f47c86", ("venv/bin/kopf",)),
        Operator("dragonfly", "dragonflydb/dragonfly-operator", "b28637d"),
        Operator("etcd", "etcd-io/etcd-operator", "77c7f10"),
        Operator("jobset", "kubernetes-sigs/jobset", "v0.11.0"),
        Operator("k6", "grafana/k6-operator", "e2c9571"),
        Operator("keda", "kedacore/keda", "v2.17.2", ("bin/operator", "bin/adapter", "bin/webhooks")),
        Operator("prometheus", "prometheus-operator/prometheus-operator", "6adcebc50", ("bin/operator",)),
        Operator("rabbitmq", "rabbitmq/cluster-operator", "v2.18.0"),
    ]
}
