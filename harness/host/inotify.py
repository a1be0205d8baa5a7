"""Linux's limits on watching files. All of kind's nodes share them, and one that runs out fails obscurely."""

from pathlib import Path

FOLDER = Path("/proc/sys/fs/inotify")
ADVISED = {"max_user_instances": 512, "max_user_watches": 524288}  # by kind, for several nodes
_INSTANCES_PER_NODE = 20  # four nodes that ran the scenarios held 67


def limits() -> dict[str, int]:
    """Empty on a Mac, where the engine's virtual machine has limits of its own."""
    found = {}
    for name in ADVISED:
        if (FOLDER / name).exists():
            found[name] = int((FOLDER / name).read_text())
    return found


def cure(name: str) -> str:
    return f"Run `sudo sysctl fs.inotify.{name}={ADVISED[name]}`."


def shortage(nodes: int) -> str | None:
    """A warning, if so many nodes at once may run out."""
    allowed = limits().get("max_user_instances")
    if allowed is None or allowed >= nodes * _INSTANCES_PER_NODE:
        return None
    return (
        f"{nodes} kind nodes at once may need {nodes * _INSTANCES_PER_NODE} inotify instances, and this machine "
        f"allows {allowed}. {cure('max_user_instances')} Or use fewer xdist workers."
    )
