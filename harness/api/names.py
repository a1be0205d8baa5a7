"""What the server takes for a name or a label. Each function says what is wrong, or returns an empty string."""

import re

_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = rf"{_DNS_LABEL}(\.{_DNS_LABEL})*"
_WORD = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_WORD_RULE = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"


def name_problem(name: str, group: str, plural: str) -> str:
    """Kinds differ in what they allow. RBAC's and some others of Kubernetes' own take nearly anything."""
    if name in ("", ".", "..") or "/" in name or "%" in name:
        return f"{name!r} is not the name of an object"
    is_lenient = group.endswith(".k8s.io") or plural in ("events", "persistentvolumes", "poddisruptionbudgets")
    if not is_lenient and not re.fullmatch(r"[-a-z0-9.]{1,253}", name):
        return f"{name!r} is not the name of an object, which has only small letters, digits, '-' and '.'"
    return ""


def namespace_problem(name: str) -> str:
    if len(name) <= 63 and re.fullmatch(_DNS_LABEL, name):
        return ""
    return f"{name!r} is not the name of a namespace, which has at most 63 small letters, digits and '-'"


def label_problem(key: str, value: object) -> str:
    """A value that is not text, such as the None which asks for a label to be absent, is not looked at."""
    if not re.fullmatch(rf"({_SUBDOMAIN}/)?{_WORD}", key):
        return f"{key!r} is not a label's key, which is an optional prefix such as 'example.com/', then {_WORD_RULE}"
    if isinstance(value, str) and value and not re.fullmatch(_WORD, value):
        return f"{value!r} is not a label's value, which has {_WORD_RULE}"
    return ""
