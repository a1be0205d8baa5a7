"""What can go wrong at start-up and in a request."""


class ConfigError(Exception):
    """The environment does not say what to run, or where."""


class ApiError(Exception):
    """A request failed. With `code` 0 no reply came, so a write may or may not have happened."""

    def __init__(self, code: int, message: str, retry_after: float = 0) -> None:
        super().__init__(f"{code} {message}" if code else message)
        self.code = code
        self.message = message
        self.retry_after = retry_after


class Conflict(ApiError):
    """A 409: the object changed since it was read, or already exists. Read again and decide again."""
