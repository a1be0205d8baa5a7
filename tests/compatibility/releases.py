"""The commits that were released."""

import pytest

FIRST, SECOND = "ac15c9c", "27e9c32"

each_release = pytest.mark.parametrize("commit", [FIRST, SECOND])
# For what the first release lacked, and for its scenarios, examples and Go samples, which live on in the second.
second_release = pytest.mark.parametrize("commit", [SECOND])
