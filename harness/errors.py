"""The errors. Only a failed expectation is an AssertionError, so a broken rig never looks like a caught bug."""


class HarnessError(Exception):
    """The test could not be carried out or judged. The message gives the cause and the cure."""


class Unsupported(HarnessError):
    """This cluster cannot do that. The message names one that can."""


class Gone(HarnessError):
    """The object behind a handle does not exist."""


class ExpectationFailed(AssertionError):
    """What the test expected did not happen."""

    at: float | None = None  # the moment in the timeline that shows it


class CheckFailed(ExpectationFailed):
    """A general check found something wrong with the controller."""

    check = ""
