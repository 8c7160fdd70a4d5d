import random
import time
from collections.abc import Callable

import httpx

from errand._errors import ErrandError
from errand._settings import Settings

FIRST_PAUSE_SECONDS = 0.1
LONGEST_PAUSE_SECONDS = 5.0
PASSING_STATUSES = frozenset({408, 429, 502, 503, 504})


def may_pass(error: ErrandError) -> bool:
    """The failure may pass by itself. The request may have had its effect all the same."""
    return error.code == "connection_failed" or error.status in PASSING_STATUSES


def had_no_effect(error: ErrandError) -> bool:
    never_left = isinstance(error.__cause__, httpx.ConnectError | httpx.ConnectTimeout)
    return error.status == 429 or never_left


class Backoff:
    """Paces the tries through one spell of failures."""

    def __init__(self, settings: Settings, allows: Callable[[ErrandError], bool] = may_pass):
        self._settings = settings
        self._allows = allows
        self.reset()

    def reset(self) -> None:
        self._usual_pause = FIRST_PAUSE_SECONDS
        self._deadline: float | None = None

    def pause_after(self, error: ErrandError) -> float:
        """Gives the seconds until the next try, or raises the error if there is to be none."""
        now = time.monotonic()
        if self._deadline is None:
            self._deadline = now + self._settings.retry_seconds
        # The clients that one restart cut off should not all come back at once.
        seconds = (error.retry_after_seconds or 0) + self._usual_pause * random.uniform(0.5, 1)
        self._usual_pause = min(self._usual_pause * 2, LONGEST_PAUSE_SECONDS)
        if not self._allows(error) or now + seconds > self._deadline:
            raise error
        if self._settings.on_retry:
            self._settings.on_retry(error, seconds)
        return seconds
