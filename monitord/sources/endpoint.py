"""The settings of every source that speaks HTTP: where to go, and with which credentials."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from monitord.core.settings import Count, Settings
from monitord.sources.base import SourceSettings

MAX_SERIES = 2_000_000  # in one reply, unless the source says otherwise

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class Tls(Settings, frozen=True):
    ca_file: Path | None = None  # trusted in place of the system's authorities
    cert_file: Path | None = None
    key_file: Path | None = None
    server_name: str | None = None
    insecure_skip_verify: bool = False

    def __post_init__(self) -> None:
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs a cert_file")


class BasicAuth(Settings, frozen=True):
    username: str
    password_file: Path

    def __post_init__(self) -> None:
        if ":" in self.username:
            raise ValueError("a username cannot hold a colon; the password goes in password_file")


class Endpoint(SourceSettings, frozen=True, kw_only=True):
    url: str
    headers: dict[str, str] = {}  # noqa: RUF012 (msgspec copies it)
    header_files: dict[str, Path] = {}  # noqa: RUF012
    bearer_token_file: Path | None = None
    basic_auth: BasicAuth | None = None
    tls: Tls = Tls()
    follow_redirects: bool = True
    max_reply_bytes: Count = 256 * 2**20  # after decompression

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:  # its text quotes the URL
            valid = False
        if not valid or CONTROL_CHARACTER.search(self.url) or " " in parts.netloc:
            raise ValueError("url must look like http://host:port/path or https://host/path")
        names = [*self.headers, *self.header_files]
        if not all(map(_HEADER_NAME.fullmatch, names)):
            raise ValueError("a header's name holds a space, a colon or the like; write `Name: value`")
        for name, value in self.headers.items():
            if CONTROL_CHARACTER.search(value):
                raise ValueError(f"the value of the header {name} must be one line")
        logins = [name.lower() == "authorization" for name in names]
        logins += [bool(self.bearer_token_file), bool(self.basic_auth), "@" in parts.netloc]
        if sum(logins) > 1:
            raise ValueError(
                "give only one of bearer_token_file, basic_auth, an Authorization header "
                "and a user in the url"
            )

    def origin(self) -> str:
        """The part of the URL that is safe to show: a token can sit in the user, the path or the query."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.origin()!r})"

    def __rich_repr__(self) -> Iterator[tuple[str, str]]:  # type: ignore[override]
        yield "origin", self.origin()
