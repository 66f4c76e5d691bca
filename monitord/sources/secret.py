"""Passwords and tokens, each kept in a file of its own."""

from pathlib import Path

from monitord.core.units import quantity
from monitord.sources.base import SourceError
from monitord.sources.endpoint import CONTROL_CHARACTER
from monitord.sources.failures import describe

MAX_SECRET_BYTES = 64 * 2**10


def read_secret(path: Path) -> str:
    """Nothing is cached, so that a rotated token is picked up. No error quotes the content."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            secret = file.read(MAX_SECRET_BYTES + 1)
    except OSError as error:
        raise SourceError(f"cannot read {path}: {describe(error)}") from None
    except UnicodeError:
        raise SourceError(f"{path} is not UTF-8 text") from None
    if len(secret) > MAX_SECRET_BYTES or not (secret := secret.strip()) or CONTROL_CHARACTER.search(secret):
        raise SourceError(f"{path} must hold one line, of at most {quantity(MAX_SECRET_BYTES, 'bytes')}")
    return secret
