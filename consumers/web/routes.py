"""What each path answers."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client.exposition import choose_encoder

from consumers.settings import ServeSettings
from consumers.web import dashboard, predict
from consumers.web.access import Access, Refusal
from consumers.web.bodies import Bodies
from consumers.web.connections import Connections
from consumers.web.gateway import Gateway
from consumers.web.health import why_no_model, why_not_ready, why_stuck
from consumers.web.metrics import Metrics
from consumers.web.pages import Page
from consumers.web.review import Review
from consumers.web.traffic import Traffic
from consumers.worker.status import Status
from streamml.wire.values import InvalidRecord

_OPEN_PATHS = ("/healthz", "/readyz", "/metrics")
_ANSWER_SECONDS = 30
_SWITCH = {"": True, "1": True, "true": True, "0": False, "false": False}
_ALWAYS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_BY_STATUS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class Routes:
    def __init__(
        self,
        settings: ServeSettings,
        status: Status,
        access: Access,
        connections: Connections,
        gateway: Gateway,
        traffic: Traffic,
        review: Review | None,
    ) -> None:
        self._settings, self._status, self._access, self._connections = settings, status, access, connections
        self._gateway, self._traffic, self._review = gateway, traffic, review
        self._stuck_seconds = settings.stuck_seconds
        self._pages = {"/": Page("dashboard", "streamml"), "/review": Page("review", "Review \u00b7 streamml")}
        self._bodies = Bodies()

    def application(self) -> web.Application:
        application = web.Application(middlewares=[self._guard])
        application.add_routes(
            [
                web.get("/healthz", self._health),
                web.get("/readyz", self._readiness),
                web.get("/metrics", self._metrics),
                web.post("/predict", self._predict),
                web.get("/status", self._figures),
                web.get("/", self._page),
                web.get("/review", self._page),
                web.get("/review/labels", partial(self._ask_review, Review.labels)),
                web.post("/review/documents", partial(self._ask_review, Review.documents)),
                web.post("/review/answers", partial(self._ask_review, Review.answer)),
            ]
        )
        return application

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if transport := request.transport:
            self._connections.begin_request(transport)
        try:
            if request.path not in _OPEN_PATHS:
                self._access.check(request)
            if not self._review and request.path.startswith("/review"):
                raise Refusal(404, "reviewing is off, because the worker was started without --review-topic")
            response = await handler(request)
        except Refusal as refusal:
            response = self._refuse(request, refusal)
        except InvalidRecord as error:
            response = self._refuse(request, Refusal(400, str(error)))
        except TimeoutError:
            response = self._refuse(request, Refusal(503, f"the worker could not get to this in {_ANSWER_SECONDS} s"))
        finally:
            self._bodies.release(request)
            if transport:
                self._connections.end_request(transport)
        response.headers.update(_ALWAYS)
        return response

    def _refuse(self, request: web.Request, refusal: Refusal) -> web.Response:
        if request.path in self._pages and "text/html" in request.headers.get("Accept", ""):
            response = self._pages[request.path].response(refusal.status)  # it asks for the token, or says why not
        else:
            response = web.json_response({"error": str(refusal)}, status=refusal.status)
        response.headers.update(_BY_STATUS.get(refusal.status, {}))
        return response

    async def _health(self, _request: web.Request) -> web.Response:
        return _verdict(why_stuck(self._status, self._stuck_seconds))

    async def _readiness(self, _request: web.Request) -> web.Response:
        return _verdict(why_not_ready(self._status, self._stuck_seconds))

    async def _metrics(self, request: web.Request) -> web.Response:
        report = await self._gateway.report()
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        body = encode(Metrics(self._status, report.figures if report else None))
        return web.Response(body=body, headers={"Content-Type": content_type})

    async def _predict(self, request: web.Request) -> web.Response:
        asked = request.query.get("explain") if request.query_string else None
        if (explain := self._settings.explain if asked is None else _SWITCH.get(asked.lower())) is None:
            raise Refusal(400, "explain must be true or false")
        body = await self._bodies.read(request)
        served_model, problem = self._status.served_model, why_no_model(self._status, self._stuck_seconds)
        if problem or not served_model:
            raise Refusal(503, f"the worker is {problem}")
        if (answer := predict.answer_at_once(self._gateway, served_model, body, explain)) is None:
            async with asyncio.timeout(_ANSWER_SECONDS):
                answer = await predict.answer(self._gateway, served_model, body, explain)
        return _json(answer + b"\n")

    async def _figures(self, _request: web.Request) -> web.Response:
        report, to_review = await self._gateway.report(), self._review.waiting if self._review else None
        return _json(dashboard.figures(self._settings, self._status, self._traffic, report, to_review))

    async def _page(self, request: web.Request) -> web.Response:
        return self._pages[request.path].response()

    async def _ask_review(self, call: Callable[[Review, bytes], Awaitable[Any]], request: web.Request) -> web.Response:
        assert self._review
        body = await self._bodies.read(request)
        async with asyncio.timeout(_ANSWER_SECONDS):
            return _json(orjson.dumps(await call(self._review, body)))


def _json(body: bytes) -> web.Response:
    return web.Response(body=body, content_type="application/json")


def _verdict(problem: str | None) -> web.Response:
    return web.Response(text=f"{problem or 'ok'}\n", status=503 if problem else 200)
