"""`POST /predict`: the predictions for one document, or for an array of them."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import msgspec

from consumers.replica.served_model import ServedModel
from consumers.web.gateway import Gateway
from streamml.wire.documents import Document
from streamml.wire.predictions import encode_message
from streamml.wire.values import InvalidRecord, load_json

MAX_DOCUMENTS = 10_000
_DOCUMENTS_A_TURN = 256  # so that the stream never waits long for the model
_SHORT_BYTES = 1 << 15
_ARRAY = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[")
_split_array = msgspec.json.Decoder(list[msgspec.Raw]).decode


def answer_at_once(gateway: Gateway, served_model: ServedModel, body: bytes, explain: bool) -> bytes | None:
    """None unless it is one short document, plainly tagged, and the model is free. Raises `InvalidRecord`."""
    if explain or len(body) > _SHORT_BYTES or _ARRAY.match(body) or served_model.model.recipe.encoder:
        return None
    message = gateway.ask_at_once(served_model, lambda: served_model.predict_one(served_model.parser.document(body)))
    return encode_message(message) if message else None


async def answer(gateway: Gateway, served_model: ServedModel, body: bytes, explain: bool) -> bytes:
    """Raises `InvalidRecord`, for the whole array if any of its documents is invalid."""
    if not _ARRAY.match(body):
        return await gateway.ask(partial(_answer_one, served_model, body, explain))
    turns = _answer_array(served_model, body, explain)
    messages: list[bytes] = []
    more = True
    while more:
        part, more = await gateway.ask(partial(next, turns, ([], False)))
        messages += part
    return b"[%b]" % b",".join(messages)


def _answer_one(served_model: ServedModel, body: bytes, explain: bool) -> bytes:
    return encode_message(served_model.predict([served_model.parser.document(body)], explain=explain)[0])


def _answer_array(served_model: ServedModel, body: bytes, explain: bool) -> Iterator[tuple[list[bytes], bool]]:
    """The messages of one turn at a time, and whether more follow."""
    documents = _documents(served_model, body)
    for first in range(0, len(documents), _DOCUMENTS_A_TURN):
        end = first + _DOCUMENTS_A_TURN
        messages = served_model.predict(documents[first:end], explain=explain)
        yield list(map(encode_message, messages)), end < len(documents)


def _documents(served_model: ServedModel, body: bytes) -> Sequence[Document]:
    parser = served_model.parser
    try:
        values, parse = _split_array(body), lambda value: parser.document(bytes(value))
    except (ValueError, RecursionError):  # the slower reader also takes NaN, and explains what it refuses
        values, parse = load_json(body), parser.document_of
    if len(values) > MAX_DOCUMENTS:
        raise InvalidRecord(f"the array holds {len(values):,} documents, and the limit is {MAX_DOCUMENTS:,}")
    documents: list[Document] = []
    try:
        for value in values:
            documents.append(parse(value))
    except InvalidRecord as error:
        raise InvalidRecord(f"the document at index {len(documents)}: {error}") from None
    return documents
