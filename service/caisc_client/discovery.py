"""Finding the service and the token when the caller names neither."""

import ipaddress
import os
from contextlib import suppress
from pathlib import Path

import httpx

from caisc_jobs.settings import DEFAULT_PORT, Settings


def find_url(settings: Settings) -> str:
    default = f"http://127.0.0.1:{DEFAULT_PORT}"
    return os.environ.get("CAISC_URL") or _read(settings.url_file) or default


def find_token(settings: Settings, url: httpx.URL) -> str | None:
    """The token file is for the service on this machine, and is never sent to another."""
    if settings.token:
        return settings.token.get_secret_value().strip()
    is_ours = is_loopback(url) or httpx.URL(_read(settings.url_file) or "") == url
    return _read(settings.token_file) if is_ours else None


def is_loopback(url: httpx.URL) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(url.host).is_loopback
    return url.host == "localhost"


def _read(path: Path) -> str | None:
    with suppress(OSError):
        return path.read_text().strip()
    return None
