"""URLs as they may be shown: without a user's name and password, and without a query, which may be a signature."""

import os
import re
from urllib.parse import quote, unquote

MASK = "***"

# pathlib leaves a URL only one of its two slashes.
_START = r"(?<=\w\w):/{1,2}+"
_IN_LINK = r"(?:(?!://).)*"
_NO_PORT = r"(?!\d+(?:[/?#]|$))"
# Passwords are often pasted unescaped, so one runs to the last @, even past a slash.
_LOGIN = re.compile(rf"{_START}([^/:?#\[]*:{_NO_PORT}{_IN_LINK}|[^/?#]+)@", re.DOTALL)
# Outside HTTP, a question mark with no value after it is a glob's.
_QUERY = re.compile(rf"(?:https?:/[^?#]*[?#]|{_START}[^?#]*[?#](?=.*=))(.+)", re.DOTALL | re.IGNORECASE)
_URL_IN_TEXT = re.compile(rf"\w\w{_START}\S*[^\s.,:;'\")>]")


def _secret_spans(url: str) -> list[tuple[int, int]]:
    """Each pattern sees the whole URL, since a password may hold a question mark and a query an @."""
    return sorted(match.span(1) for pattern in (_LOGIN, _QUERY) for match in pattern.finditer(url))


def shown(path: str | os.PathLike[str]) -> str:
    """A path or a URL, chained or not, with its secrets masked.

    >>> shown("zip://a.csv::https://ann:pass@example.org/a.zip?signature=123")
    'zip://a.csv::https://***@example.org/a.zip?***'
    """
    url, kept, position = os.fspath(path), [], 0
    for start, end in _secret_spans(url):
        if start > position:
            kept += [url[position:start], MASK]
        position = max(position, end)
    return "".join([*kept, url[position:]])


def redacted(text: str, url: str = "") -> str:
    """Text with every URL in it masked, and without the secrets of `url`, which a library may quote in pieces."""
    secrets = {url[start:end] for start, end in _secret_spans(url)}
    # Of a query's name=value, the name is no secret.
    pieces = {piece for secret in secrets for piece in re.split(r"(?:^|[?&])[\w-]+=|[:/?#@&]", secret)}
    plain = {unquote(piece) for piece in secrets | pieces}
    spellings = (secrets | pieces | plain | {quote(piece, safe="") for piece in plain}) - {""}
    for spelling in sorted(spellings, key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(spelling)}(?![^\W_])", MASK, text)
    return _URL_IN_TEXT.sub(lambda match: shown(match[0]), text)
