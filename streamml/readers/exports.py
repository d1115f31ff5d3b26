"""The shapes in which labelling tools, web services and pandas export their data, made into plain records."""

from collections.abc import Callable, Iterable
from typing import Any

from streamml.readers import names

Record = dict[str, Any]
Reshape = Callable[[Record], Record | None]
"""Gives the record to read in place of one, or None to leave it out."""

PRODIGY_ANSWERS = ("accept", "reject", "ignore")


def recognise(records: Iterable[Record]) -> tuple[str, Reshape] | None:
    """The tool that wrote these records, if their labels cannot be taken at face value."""
    for record in records:
        if record.get("answer") in PRODIGY_ANSWERS and ("label" in record or "accept" in record):
            return "Prodigy", _prodigy
        if isinstance(record.get("data"), dict) and isinstance(record.get("annotations"), list):
            return "Label Studio", _label_studio
        if _argilla_questions(record):
            return "Argilla", _argilla
    return None


def is_own(record: Record) -> bool:
    """Whether `streamml export` wrote it."""
    source = record.get("source")
    has_place = isinstance(source, dict) and source.keys() == {"topic", "partition", "offset"}
    return has_place and record.keys() >= {"id", "text", "time"}


def _prodigy(record: Record) -> Record:
    """A yes or no to one label says nothing about the others, and a choice counts only if it was accepted."""
    answer = record.get("answer")
    if "accept" in record:
        chosen = record["accept"] if answer == "accept" else None
        return record | {"labels": chosen, "accept": chosen, "label": None}
    correction = {"add" if answer == "accept" else "remove": [record.get("label")]}
    return record | {"label": None} | (correction if answer in ("accept", "reject") else {})


def _label_studio(task: Record) -> Record:
    """The choices of the last annotation that was not skipped. A task without one is unlabelled."""
    done = [annotation for annotation in _objects(task.get("annotations")) if not annotation.get("was_cancelled")]
    values = _objects([result.get("value") for result in _objects(done[-1].get("result"))]) if done else []
    labels = [value for value in values if "choices" in value or "taxonomy" in value] if done else None
    data = task["data"] if isinstance(task.get("data"), dict) else {}
    return task | data | {"id": task.get("id"), "labels": labels}


def _argilla_questions(record: Record) -> Record:
    """Each question's responses, from the nested export or from the flat one."""
    if isinstance(record.get("fields"), dict) and isinstance(record.get("responses"), dict):
        return {name: [one.get("value") for one in _objects(given)] for name, given in record["responses"].items()}
    return {key.removesuffix(".responses"): given for key, given in record.items() if key.endswith(".responses")}


def _argilla(record: Record) -> Record:
    """Each question becomes a field that holds its last submitted response, and the only question is the labels."""
    answers = {}
    for name, responses in _argilla_questions(record).items():
        given = responses if isinstance(responses, list) else []
        statuses = record.get(f"{name}.responses.status")
        if isinstance(statuses, list):
            given = [one for one, status in zip(given, statuses, strict=False) if status == "submitted"]
        answers[name] = given[-1] if given else None
    fields = record["fields"] if isinstance(record.get("fields"), dict) else {}
    only = {"labels": next(iter(answers.values()))} if len(answers) == 1 else {}
    return record | fields | answers | only


def _objects(value: Any) -> list[Record]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def rows_inside(value: Any) -> list[Any] | None:
    """The rows of an object that holds a whole data set: a web service's page, or any of the forms of pandas.

    >>> rows_inside({"text": {"0": "Oil", "1": "Gas"}}), rows_inside({"total": 1, "issues": [{"title": "Oil"}]})
    ([{'text': 'Oil'}, {'text': 'Gas'}], [{'title': 'Oil'}])
    """
    if not isinstance(value, dict) or not value:
        return None
    header, data, parts = value.get("columns"), value.get("data"), list(value.values())
    if isinstance(header, list) and isinstance(data, list) and all(isinstance(row, list) for row in data):
        return [dict(zip(map(str, header), row, strict=False)) for row in data]
    if all(isinstance(part, dict) for part in parts):
        if not names.usual(names.TEXTS + names.LABELS, value) and not all(map(str.isdecimal, parts[0])):
            return parts if len(parts) > 1 and parts[0].keys() == parts[1].keys() else None
        if all(part.keys() == parts[0].keys() for part in parts):
            return [{name: column[row] for name, column in value.items()} for row in parts[0]]
    tables = [part for key, part in value.items() if part and _objects(part) == part and key not in names.LABELS]
    return max(tables, key=len, default=None)
