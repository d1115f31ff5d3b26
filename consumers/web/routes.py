"""What each path answers."""

import asyncio

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client.exposition import choose_encoder

from consumers.settings import ServeSettings
from consumers.web import dashboard
from consumers.web.access import Access, Refusal
from consumers.web.gateway import Gateway
from consumers.web.health import why_not_ready, why_stuck
from consumers.web.metrics import Metrics
from consumers.web.traffic import Traffic
from consumers.worker.status import Status
from streamml.wire.documents import MAX_BYTES, InvalidRecord

_OPEN_PATHS = ("/healthz", "/readyz", "/metrics")
_DOCUMENTS_AT_ONCE = 16  # bounds the memory that requests can take
_PREDICT_SECONDS = 30
_SWITCH = {"": True, "1": True, "true": True, "0": False, "false": False}
_ALWAYS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_BY_STATUS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class Routes:
    def __init__(
        self, settings: ServeSettings, status: Status, access: Access, gateway: Gateway, traffic: Traffic
    ) -> None:
        self._settings, self._status, self._access = settings, status, access
        self._gateway, self._traffic = gateway, traffic
        self._page = dashboard.Page()
        self._room = asyncio.Semaphore(_DOCUMENTS_AT_ONCE)

    def application(self) -> web.Application:
        application = web.Application(middlewares=[self._guard], client_max_size=MAX_BYTES)
        application.add_routes(
            [
                web.get("/healthz", self._health),
                web.get("/readyz", self._readiness),
                web.get("/metrics", self._metrics),
                web.post("/predict", self._predict),
                web.get("/status", self._figures),
                web.get("/", self._dashboard),
            ]
        )
        return application

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            if request.path not in _OPEN_PATHS:
                self._access.check(request)
            response = await handler(request)
        except Refusal as refusal:
            if request.path == "/" and "text/html" in request.headers.get("Accept", ""):
                response = await self._dashboard(request)  # empty: it asks for the token, or says why it is closed
                response.set_status(refusal.status)
            else:
                response = web.json_response({"error": str(refusal)}, status=refusal.status)
        response.headers.update(_ALWAYS | _BY_STATUS.get(response.status, {}))
        return response

    async def _health(self, _request: web.Request) -> web.Response:
        return _verdict(why_stuck(self._status, self._settings.stuck_seconds))

    async def _readiness(self, _request: web.Request) -> web.Response:
        return _verdict(why_not_ready(self._status, self._settings.stuck_seconds))

    async def _metrics(self, request: web.Request) -> web.Response:
        report = await self._gateway.report()
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        body = encode(Metrics(self._status, report.figures if report else None))
        return web.Response(body=body, headers={"Content-Type": content_type})

    async def _predict(self, request: web.Request) -> web.Response:
        explain = (
            _SWITCH.get(request.query["explain"].lower()) if "explain" in request.query else self._settings.explain
        )
        if explain is None:
            raise Refusal(400, "explain must be true or false")
        try:
            async with asyncio.timeout(_PREDICT_SECONDS), self._room:
                document = await _body(request)
                served_model, problem = (
                    self._status.served_model,
                    why_not_ready(self._status, self._settings.stuck_seconds),
                )
                if problem or not served_model:
                    raise Refusal(503, f"the worker is {problem}")
                message = await self._gateway.predict(served_model, document, explain=explain)
        except InvalidRecord as error:
            raise Refusal(400, str(error)) from None
        except TimeoutError:
            raise Refusal(503, f"the worker could not get to this document in {_PREDICT_SECONDS} s") from None
        return web.Response(body=message + b"\n", content_type="application/json")

    async def _figures(self, _request: web.Request) -> web.Response:
        body = dashboard.figures(self._settings, self._status, self._traffic, await self._gateway.report())
        return web.Response(body=body, content_type="application/json")

    async def _dashboard(self, _request: web.Request) -> web.Response:
        headers = {"Content-Security-Policy": self._page.policy}
        return web.Response(text=self._page.html, content_type="text/html", headers=headers)


def _verdict(problem: str | None) -> web.Response:
    return web.Response(text=f"{problem or 'ok'}\n", status=503 if problem else 200)


async def _body(request: web.Request) -> bytes:
    try:
        return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise Refusal(413, f"too large: the limit is {MAX_BYTES:,} bytes") from None
    except (web.RequestPayloadError, ConnectionError):
        raise Refusal(400, "the body is cut short, or is not encoded as its headers say") from None
