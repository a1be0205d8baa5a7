import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from harness import HarnessError
from harness.arguments import require, seconds, whole_number


@pytest.mark.parametrize(
    ("value", "form"),
    [
        (None, str | None),
        (1, float),
        (("a", Path("b")), list[str | os.PathLike[str]]),
        ({"a": [1]}, list[str] | dict[str, list[int]]),
        (["a"], list[int] | list[str]),
        ({"a": object()}, dict[str, Any]),
        (os.environ, dict[str, str]),
        (len, Callable),
    ],
)
def test_what_has_the_form_is_taken(value, form):
    assert require("x", value, form) is None


@pytest.mark.parametrize(
    ("value", "form", "message"),
    [
        ("false", bool, "x must be True or False, not a string."),
        (True, int | None, "x must be a whole number or None, not True or False."),
        ("abc", list[str], "x must be a list, not a string."),
        ([["a"]], list[str | os.PathLike[str]], "x[0] must be a string or a path, not a list."),
        ({"a": {"b": 1}}, dict[str, dict[str, str]], "x['a']['b'] must be a string, not a whole number."),
        ({1: "a"}, dict[str, str], "Each key of x must be a string, not a whole number."),
        (object(), Path, "x must be a Path, not an object."),
    ],
)
def test_the_message_names_the_part_that_is_wrong(value, form, message):
    with pytest.raises(HarnessError, match=f"^{re.escape(message)}$"):
        require("x", value, form)


@pytest.mark.parametrize("check", [seconds, whole_number])
@pytest.mark.parametrize("value", ["5", True, None, -1, float("nan"), float("inf")])
def test_what_is_no_duration_and_no_count(check, value):
    with pytest.raises(HarnessError, match=r"^x=.* must be a"):
        check("x", value)
