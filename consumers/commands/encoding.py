"""A file's rows as the messages that the service takes by default."""

from collections.abc import Mapping

import orjson

from streamml.data.batch import Partial
from streamml.data.vectors import unpack
from streamml.readers import Block
from streamml.settings.groups import FieldSettings
from streamml.wire.documents import Id, InvalidRecord, id_key

_ALL_ZERO = {"0": 0}  # a zero equals an absent feature, but a document with none at all is refused


def aliases_of(fields: FieldSettings) -> dict[str, str]:
    """The other names under which a service with these field settings would look. A dotted path works as a key."""
    text = None if "text" in fields.text_field else next(iter(fields.text_field), None)
    named = {"id": fields.id_field, "text": text, "features": fields.features_field, "labels": fields.label_field}
    named["embedding"] = fields.embedding_field
    return {plain: alias for plain, alias in named.items() if alias and alias not in named}


def document_values(block: Block, *, labels: bool = True, aliases: Mapping[str, str] = {}) -> list[bytes]:
    """A row whose labels are only partly known goes without them; `corrections` has them."""
    batch, values = block.batch, []
    for row, (name, text, truth) in enumerate(zip(block.ids, batch.texts, batch.truths, strict=True)):
        document: dict[str, object] = {"id": _as_json(name)}
        if text.strip():
            document["text"] = text
        if batch.vectors and batch.vectors[row]:
            document["embedding"] = unpack(batch.vectors[row])
        if (features := batch.numbers.row(row) if batch.numbers else {}) or len(document) == 1:
            document["features"] = features or _ALL_ZERO
        if labels and truth is not None and not isinstance(truth, Partial):
            document["labels"] = truth
        for plain, alias in aliases.items():
            if plain in document:
                document[alias] = document.pop(plain) if plain == "embedding" else document[plain]
        values.append(orjson.dumps(document))
    return values


def corrections(block: Block) -> tuple[list[bytes], list[bytes]]:
    """Keys and values of feedback. They are keyed by id, so that those of one document keep their order."""
    rows = zip(block.ids, block.batch.truths, strict=True)
    partial = [(name, truth) for name, truth in rows if isinstance(truth, Partial) and any(truth)]
    values = [orjson.dumps({"id": _as_json(name), **truth._asdict()}) for name, truth in partial]
    return [key_of(name) for name, _ in partial], values


def key_of(name: Id | None) -> bytes:
    if name is None:
        raise InvalidRecord("feedback needs the id of its document")
    return id_key(name).encode()


def _as_json(name: object) -> object:
    """orjson refuses integers past 64 bits."""
    return orjson.Fragment(str(name)) if isinstance(name, int) else name
