"""The one way in and out for all that the service stores: in the journal, in a checkpoint and in the join's file.

A payload is a JSON object that names its format and leaves out what has its default value. So a new optional key needs
no new format: older workers go on until they meet it, and then stop with a clear message. Any other change adds a step.
"""

from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal

from consumers.errors import newer_release

Payload = Literal["manifest", "entry", "handover", "block", "checkpoint", "join"]
Json = dict[str, Any]


def _from_format_1(payload: Payload, old: Any) -> Json:
    """Format 1 told values apart by their places in lists."""

    def named(keys: str, values: list[Any] | None) -> Any:
        return values and dict(zip(keys.split(), values, strict=True))

    def progress(values: list[Any] | None) -> Any:
        return named("position last floor feedback feedback_floors resolved", values)

    def cursors(pairs: list[Any]) -> list[Any]:
        keys = "offset claim sequence progress"
        return [(number, named(keys, [*place, progress(last)])) for number, (*place, last) in pairs]

    match payload:
        case "entry":
            return {"progress": progress(old[0]), "matches": old[1], "block_sizes": old[2]}
        case "handover":
            return {"topic": old}
        case "block":
            return named("ids offsets timestamps texts features truths", old)
        case "checkpoint":
            return {"manifest": old["charter"], "cursors": cursors(old["cursors"])}
        case "join":
            return named("documents_end feedback_end sizes cursors indexed", [*old[:3], cursors(old[3]), old[4]])
        case "manifest":
            return old


_STEPS: tuple[Callable[[Payload, Any], Json], ...] = (_from_format_1,)
FORMAT = len(_STEPS) + 1


def stamp(values: Json) -> Json:
    return {"format": FORMAT, **values}


def migrate(payload: Payload, stored: Any, keys: Collection[str]) -> Json:
    """A payload of this release or any earlier one, as this release writes it."""
    version = stored.get("format", 1) if isinstance(stored, dict) else 1
    if version > FORMAT:
        raise newer_release(f"a stored {payload} has format {version}")
    for step in _STEPS[version - 1 :]:
        stored = step(payload, stored)
    return known(payload, {key: value for key, value in stored.items() if key != "format"}, keys)


def known(what: str, values: Mapping[str, Any], keys: Collection[str]) -> Json:
    """To pass over a key could make this worker's model differ from the others', or a rebuild lose data."""
    if unknown := values.keys() - keys:
        raise newer_release(f"a stored {what} has the unknown key {min(unknown)!r}")
    return dict(values)
