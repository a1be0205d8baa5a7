"""The errors. Only a failed expectation is an AssertionError, so a broken set-up never looks like a caught bug."""


class HarnessError(Exception):
    """The test could not be carried out or judged. The message gives the cause and the cure."""


class Unsupported(HarnessError):
    """This cluster cannot do that. The message names one that can."""


class Gone(HarnessError):
    """The object behind a handle does not exist."""


class Breakdown(HarnessError):
    """The harness or its cluster failed, which says nothing of the controller."""


class ControllerDied(HarnessError):
    """The controller ended, and nobody had asked it to."""


class ExpectationFailed(AssertionError):
    """What the test expected did not happen."""

    at: float | None = None  # the moment in the timeline that shows it
    focus: object = None  # the objects and fields that it is about, for the reports


class CheckFailed(ExpectationFailed):
    """A general check found something wrong with the controller."""

    check = ""
