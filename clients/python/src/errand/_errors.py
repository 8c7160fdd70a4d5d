class ErrandError(Exception):
    """What the client raises. `code` is the server's, such as `not_found`, or the client's own."""

    def __init__(
        self,
        code: str,
        message: str,
        *,
        status: int | None = None,
        param: str | None = None,
        retry_after_seconds: float | None = None,
    ) -> None:
        # Pickle passes these to the constructor again, as when an error leaves a process pool.
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.status = status
        """The HTTP status, if the server answered."""
        self.param = param
        """The field at fault."""
        self.retry_after_seconds = retry_after_seconds

    def __str__(self) -> str:
        return self.message


def invalid_option(message: str) -> ErrandError:
    return ErrandError("invalid_option", message)


def not_errand(why: str) -> ErrandError:
    return ErrandError("bad_response", f"The answer is not errand's ({why}). Check the URL.")


def connection_failed(url: str, why: str) -> ErrandError:
    return ErrandError("connection_failed", f"The connection to {url} failed: {why}.")
