"""A client's options, from its arguments and the environment."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import httpx

from errand._errors import ErrandError, invalid_option

DEFAULT_URL = "http://127.0.0.1:5050"
MAX_SECONDS = 7 * 86_400

OnRetry = Callable[[ErrandError, float], object]


@dataclass(frozen=True)
class Settings:
    url: str
    key: str = field(repr=False)
    for_key: str | None
    retry_seconds: float
    timeout_seconds: float
    on_retry: OnRetry | None


def find_url(given: str | None) -> str:
    refusal = "The server's URL must start with http:// or https://, and have no password or query."
    try:
        url = httpx.URL(given if given is not None else _variable("ERRAND_URL") or DEFAULT_URL)
    except httpx.InvalidURL:
        raise invalid_option(refusal) from None
    is_http = url.scheme in ("http", "https") and url.host and (url.port or 0) <= 65_535
    if not is_http or url.userinfo or url.query or url.fragment:
        raise invalid_option(refusal)
    return str(url).rstrip("/?#").removesuffix("/v1")


def find_key(given: str | None) -> str:
    key = (_key_from_variables() if given is None else given).strip()
    if not key:
        empty = "The file that ERRAND_API_KEY_FILE names" if given is None else "The API key"
        raise invalid_option(f"{empty} is empty.")
    return check_header("The API key", key)


def check_seconds(name: str, seconds: float) -> float:
    if 0 <= seconds <= MAX_SECONDS:
        return seconds
    raise invalid_option(f"{name} must be from 0 to {MAX_SECONDS}.")


def check_header(what: str, value: str) -> str:
    """httpx would refuse anything else, with a message that repeats the value."""
    if isinstance(value, str) and re.fullmatch(r"[!-~]+(?: +[!-~]+)*", value):
        return value
    raise invalid_option(f"{what} must be one line of printable ASCII.")


def check_key_name(name: str | None) -> str | None:
    """The name goes into URLs, and so into access logs."""
    if name is not None and re.fullmatch(r"errand_[\da-f]{48}", name):
        raise invalid_option("That is a key's secret. Give the name of the key to act for.")
    return name


def _variable(name: str) -> str | None:
    return os.environ.get(name, "").strip() or None


def _key_from_variables() -> str:
    key, file = _variable("ERRAND_API_KEY"), _variable("ERRAND_API_KEY_FILE")
    if key and file:
        raise invalid_option("Set ERRAND_API_KEY or ERRAND_API_KEY_FILE, not both.")
    if key:
        return key
    if not file:
        advice = "Set ERRAND_API_KEY, or ERRAND_API_KEY_FILE to a file that holds it."
        raise invalid_option(f"There is no API key. {advice}")
    try:
        saved = Path(file).read_bytes()
    except OSError as error:
        raise invalid_option(f"ERRAND_API_KEY_FILE cannot be read: {error}") from error
    # A key is ASCII, so UTF-8 and UTF-16 differ only in the byte order mark and the zeros.
    unmarked = re.sub(rb"\A(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)", b"", saved)
    return unmarked.replace(b"\0", b"").decode("latin-1")
