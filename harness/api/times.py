"""The times in a part of an object. They are known by their form, since a custom kind may call them anything."""

import math
import re
from datetime import datetime, timedelta
from typing import Any

_TIME = re.compile(r"(?P<whole>\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?P<rest>(\.\d+)?(Z|[+-]\d\d:\d\d))")


def has_times(value: Any) -> bool:
    return bool(moved_back(value, 1) != value)


def moved_back(value: Any, seconds: float) -> Any:
    """A copy in which each time is so many whole seconds earlier, and is written as it was."""
    if isinstance(value, dict):
        return {key: moved_back(part, seconds) for key, part in value.items()}
    if isinstance(value, list):
        return [moved_back(item, seconds) for item in value]
    found = _TIME.fullmatch(value) if isinstance(value, str) else None
    if not found:
        return value
    try:
        earlier = datetime.fromisoformat(found["whole"]) - timedelta(seconds=math.ceil(seconds))
    except (ValueError, OverflowError):  # such as Go's zero time, in the year 1
        return value
    return earlier.isoformat() + found["rest"]
