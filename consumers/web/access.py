"""Who may see documents, try the model and teach it.

A token never rides in a cookie, so a page from another site cannot borrow it. Without a token, being on this machine
is the permission, and a browser here must not lend that to such a page either.
"""

from functools import lru_cache
from hmac import compare_digest
from urllib.parse import urlsplit

from aiohttp import web
from pydantic import SecretStr

from consumers.web.listener import is_loopback

PAGE_PATHS = ("/", "/review")


class Refusal(Exception):
    """Becomes the answer `{"error": reason}`."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Access:
    def __init__(self, token: SecretStr | None, *, loopback: bool) -> None:
        self._token = token and token.get_secret_value().encode()
        self.closed = not (token or loopback)

    def check(self, request: web.Request) -> None:
        """Raises `Refusal`."""
        if self._token:
            scheme, _, given = request.headers.get("Authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not compare_digest(given.strip().encode(errors="replace"), self._token):
                raise Refusal(401, "this needs the worker's token, in the header Authorization: Bearer TOKEN")
        elif self.closed:
            raise Refusal(403, "this worker listens beyond loopback and has no token: set STREAMML_HTTP_TOKEN")
        elif not _names_this_machine(request.host):
            raise Refusal(403, "use localhost or 127.0.0.1: any other name needs STREAMML_HTTP_TOKEN to be set")
        elif _sent_by_another_site(request):
            raise Refusal(403, "a page from another site may not use this worker")


@lru_cache(maxsize=16)
def _names_this_machine(host: str) -> bool:
    """A site can point its own name at 127.0.0.1, and its pages could then read the answers."""
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False


def _sent_by_another_site(request: web.Request) -> bool:
    """Following a link to a page is harmless: the site that holds the link sees nothing."""
    headers = request.headers
    if request.path in PAGE_PATHS and headers.get("Sec-Fetch-Dest") == "document":
        return False
    if site := headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    return "Origin" in headers and headers["Origin"].partition("://")[2] != request.host
