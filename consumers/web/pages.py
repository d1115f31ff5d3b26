"""The worker's pages. They hold no data: their scripts ask for it, with the token if there is one."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from string import Template

from aiohttp import web

from streamml.report import asset


class Page:
    """Its policy lets only its own script and styles run, and lets no other site frame it."""

    def __init__(self, name: str, title: str) -> None:
        style = asset("style.css") + _own("shared.css") + _own(f"{name}.css")
        script = asset("charts.js") + _own("shared.js") + _own(f"{name}.js")
        frame = Template(_own("frame.html"))
        self._html = frame.substitute(title=title, style=style, script=script, content=_own(f"{name}.html"))
        self._policy = (
            f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; connect-src 'self'; "
            "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
        )

    def response(self, status: int = 200) -> web.Response:
        headers = {"Content-Security-Policy": self._policy}
        return web.Response(text=self._html, status=status, content_type="text/html", headers=headers)


def _own(name: str) -> str:
    return files("consumers.web").joinpath("assets", name).read_text("utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
