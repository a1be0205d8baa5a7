"""How a test's waits are paced. A search gives them time to recover, and acts between them."""


class Pace:
    """That of a plain test: each wait has its own timeout, and nothing happens when one has passed."""

    def allowance(self, timeout: float) -> float:
        return timeout

    def checkpoint(self) -> None:
        """One of the test's waits has just passed."""
