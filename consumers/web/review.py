"""What the review page asks of a worker: documents to hold, the labels, and that an answer be saved.

All that it knows is in the review topic, so any worker can take any request.
"""

import asyncio
import random
import time
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Annotated, Any, TypeVar

import msgspec

from consumers.clock import milliseconds
from consumers.kafka.port import KafkaError, Outgoing
from consumers.replica.served_model import ServedModel
from consumers.review.client import ReviewClient
from consumers.review.queue import HOLD_MS, Item
from consumers.review.records import Action, Note, Source
from consumers.review.suggestions import by_worth, suggest
from consumers.settings import ServeSettings
from consumers.web.access import Refusal
from consumers.web.gateway import Gateway
from consumers.worker.status import Status
from streamml.taxonomy import Label
from streamml.wire.documents import MAX_ID_LENGTH
from streamml.wire.values import listing

T = TypeVar("T")

AUDIT_SHARE = 1 / 3  # of a reviewer's documents, while both kinds wait
CANDIDATES = 20  # picks that the present model compares for each turn, since an older one made them
_ATTEMPTS = 3  # to get documents, when other reviewers ask for the same ones
_READ_BACK_SECONDS = 5.0

_Id = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_ID_LENGTH)]
_Ids = Annotated[list[_Id], msgspec.Meta(max_length=1000)]


class _Request(msgspec.Struct, forbid_unknown_fields=True):
    reviewer: Annotated[str, msgspec.Meta(min_length=1, max_length=100)]
    wanted: Annotated[int, msgspec.Meta(ge=0, le=CANDIDATES)] = 0
    holding: _Ids = []
    skipped: _Ids = []
    released: _Ids = []


class _Answer(msgspec.Struct, forbid_unknown_fields=True):
    id: _Id
    labels: list[str]
    expires: int  # as the document was given out, because the queue forgets one that is answered
    source: Source | None = None


class Review:
    """Make and use it in the event loop. Its requests raise `Refusal`."""

    def __init__(self, settings: ServeSettings, status: Status, gateway: Gateway) -> None:
        self._settings, self._status, self._gateway = settings, status, gateway
        self._client = ReviewClient(settings)

    async def follow(self) -> None:
        while not self._status.served_model:  # by then the worker has made the topic, with its retention
            await asyncio.sleep(0.1)
        await self._client.follow()

    def close(self) -> None:
        self._client.close()

    @property
    def waiting(self) -> int | None:
        return None if self._client.problem else len(self._client.queue)

    async def labels(self, _body: bytes) -> dict[str, Any]:
        model = self._served_model().model
        allowed = model.recipe.allowed_labels
        labels = {name: Label(name) for name in [*model.labels, *(allowed or ())]}
        labels |= {label.name: label for label in model.rules.taxonomy.labels}
        return {"labels": list(map(tuple, labels.values())), "open": allowed is None}

    async def documents(self, body: bytes) -> dict[str, Any]:
        """Take the reviewer's notes, renew their holds, and give them more documents."""
        request, served_model = _decode(body, _Request), self._served_model()
        await self._note(request.reviewer, "skipped", request.skipped)
        await self._note(request.reviewer, "released", request.released)
        await self._note(request.reviewer, "held", self._due(request))
        items: list[Item] = []
        for _ in range(_ATTEMPTS):
            chosen = await self._choose(served_model, request, items)
            items += await self._hold(request.reviewer, chosen)
            if not chosen or len(items) == request.wanted:
                break
        suggestions = await self._gateway.ask(partial(suggest, served_model, items)) if items else []
        return {
            "documents": [_shown(item) | suggestion for item, suggestion in zip(items, suggestions, strict=True)],
            "lost": [(name, why) for name in request.holding if (why := self._why_lost(name, request.reviewer))],
            "waiting": len(self._client.queue),
            "labels_version": f"{served_model.model_id}-{len(served_model.model.labels)}",
        }

    async def answer(self, body: bytes) -> dict[str, Any]:
        """Returns once the feedback topic has the whole set."""
        answer, served_model = _decode(body, _Answer), self._served_model()
        feedback = msgspec.json.encode({"id": answer.id, "labels": answer.labels, "prediction_source": answer.source})
        served_model.parser.feedback(feedback)  # what would be a dead letter is refused here
        if unknown := [label for label in answer.labels if not served_model.rules.apply([label])]:
            raise Refusal(400, f"the model does not take the label {listing(unknown)}")
        if self._client.queue.why_closed(answer.id) == "erased":
            raise Refusal(410, "this document was erased")
        if (now := milliseconds(time)) >= answer.expires:
            raise Refusal(410, f"this document has left the join window of {self._settings.join_window}")
        note = Note(answer.id, "answered", source=answer.source)
        try:
            await self._client.write(
                Outgoing(self._settings.feedback_topic, None, [answer.id.encode()], [feedback], timestamps=[now])
            )
        except KafkaError as error:
            raise Refusal(503, f"Kafka has not taken the answer: {error}") from None
        self._client.queue.apply(now, note)
        with suppress(KafkaError):  # the worker that learns the answer writes such a note too
            await self._client.write_notes([note])
        return {"saved": True}

    def _served_model(self) -> ServedModel:
        if not (served_model := self._status.served_model):
            raise Refusal(503, "the worker is starting")
        if self._client.problem:
            raise Refusal(503, self._client.problem)
        return served_model

    def _due(self, request: _Request) -> list[str]:
        """The documents that the page has, and whose holds are half over or have lapsed."""
        now = milliseconds(time)
        items = filter(None, map(self._client.queue.get, request.holding))
        ours = (item for item in items if item.held_by(now) in ("", request.reviewer))
        return [item.document.id for item in ours if item.held_until < now + HOLD_MS // 2]

    async def _choose(self, served_model: ServedModel, request: _Request, given: list[Item]) -> list[Item]:
        """First what a reloaded page held before, then a mix of the random sample and the best picks."""
        if not (count := request.wanted - len(given)):
            return []
        queue, reviewer, now = self._client.queue, request.reviewer, milliseconds(time)
        met = {*request.holding, *request.skipped, *request.released, *(item.document.id for item in given)}
        chosen = [item for item in queue.held(reviewer, now) if item.document.id not in met][:count]
        audits = list(
            islice((item for item in queue.free("audit", reviewer, now) if item.document.id not in met), count)
        )
        picks = [item for item in queue.free("unsure", reviewer, now) if item.document.id not in met]
        if picks:
            sample = random.sample(picks, min(len(picks), CANDIDATES))
            picks = await self._gateway.ask(partial(by_worth, served_model, sample))
        while len(chosen) < count and (audits or picks):
            chosen.append((audits if audits and (not picks or random.random() < AUDIT_SHARE) else picks).pop(0))
        return chosen

    async def _hold(self, reviewer: str, items: list[Item]) -> list[Item]:
        """Those that the topic's order gives to this reviewer."""
        names = [item.document.id for item in items]
        await self._note(reviewer, "held", names)
        deadline = time.monotonic() + _READ_BACK_SECONDS
        while True:
            now, left = milliseconds(time), list(filter(None, map(self._client.queue.get, names)))
            if all(item.held_by(now) for item in left) or time.monotonic() > deadline:
                return [item for item in left if item.held_by(now) == reviewer]
            await asyncio.sleep(0.005)

    async def _note(self, reviewer: str, action: Action, names: list[str]) -> None:
        try:
            await self._client.write_notes([Note(name, action, reviewer) for name in names])
        except KafkaError as error:
            raise Refusal(503, f"cannot write to Kafka: {error}") from None

    def _why_lost(self, name: str, reviewer: str) -> str | None:
        queue = self._client.queue
        if item := queue.get(name):
            return None if item.held_by(milliseconds(time)) in ("", reviewer) else "taken"
        return queue.why_closed(name)


def _shown(item: Item) -> dict[str, Any]:
    fields = "id", "review", "timestamp", "source", "text", "features", "truncated"
    return {name: getattr(item.document, name) for name in fields} | {"expires": item.expires}


def _decode(body: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=kind)
    except (ValueError, RecursionError) as error:
        raise Refusal(400, f"the request is not as the review page sends it: {error}") from None
