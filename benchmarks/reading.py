"""Reading time beside learning time, for every file format, and the cost of parsing one record of a topic."""

import csv
import gc
import json
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import pandas

from benchmarks.bench import Bench
from benchmarks.data import DATA
from benchmarks.tables import Table, microseconds
from streamml.data.batch import Batch
from streamml.model import Model
from streamml.readers import open_dataset
from streamml.recipe import Recipe
from streamml.settings.groups import FieldSettings
from streamml.wire.documents import Parser

Rows = list[dict[str, Any]]


def read(path: Path) -> Iterator[Batch]:
    with open_dataset(path) as dataset:
        for block in dataset.blocks():
            yield block.batch


def rows_of(path: Path) -> Rows:
    rows = []
    for batch in read(path):
        for row, labels in enumerate(batch.truths):
            content = {"features": batch.numbers.row(row)} if batch.numbers else {"text": batch.texts[row]}
            rows.append({**content, "labels": labels})
    return rows


def names_in(rows: Rows, key: str) -> dict[str, int]:
    return {name: place for place, name in enumerate(dict.fromkeys(name for row in rows for name in row.get(key, ())))}


def write_jsonl(rows: Rows, file: TextIO) -> None:
    file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def write_objects(rows: Rows, file: TextIO) -> None:
    write_jsonl([row | {"labels": as_objects(row["labels"])} for row in rows], file)


def as_objects(labels: list[str]) -> list[dict[str, Any]]:
    return [{"id": len(name), "name": name} for name in labels]


def frame_of(rows: Rows) -> pandas.DataFrame:
    return pandas.DataFrame(
        [{**row.get("features", {"text": row.get("text")}), "labels": row["labels"]} for row in rows]
    )


def write_printed(rows: Rows, file: TextIO) -> None:
    frame_of(rows).to_csv(file, index=False)


def write_parquet(rows: Rows, file: TextIO) -> None:
    frame_of(rows).to_parquet(file.buffer)


def write_flagged_parquet(rows: Rows, file: TextIO) -> None:
    frame = frame_of(rows)
    flags = frame.pop("labels").str.join("|").str.get_dummies().add_prefix("is ")
    frame.join(flags).to_parquet(file.buffer)


def write_two_texts(rows: Rows, file: TextIO) -> None:
    write_jsonl([{"title": row["text"][:20], "body": row["text"][20:], "tags": row["labels"]} for row in rows], file)


def write_excel(rows: Rows, file: TextIO) -> None:
    printable = frame_of(rows).replace(r"[\x00-\x08\x0b-\x1f]", " ", regex=True)
    printable.to_excel(file.buffer, index=False)


def write_json(rows: Rows, file: TextIO) -> None:
    json.dump(rows, file, ensure_ascii=False)


def write_table(rows: Rows, file: TextIO, delimiter: str = ",", flags: bool = False) -> None:
    features, labels = names_in(rows, "features"), names_in(rows, "labels")
    writer = csv.writer(file, delimiter=delimiter)
    writer.writerow([*(features or ["text"]), *([f"is {label}" for label in labels] if flags else ["labels"])])
    for row in rows:
        content = [row["features"].get(name, 0) for name in features] or [row["text"]]
        truth = [int(label in row["labels"]) for label in labels] if flags else [";".join(row["labels"]) or "[]"]
        writer.writerow(content + truth)


def write_fasttext(rows: Rows, file: TextIO) -> None:
    for row in rows:
        print(*(f"__label__{label}" for label in row["labels"]), *row["text"].split(), file=file)


def write_libsvm(rows: Rows, file: TextIO) -> None:
    features, labels = names_in(rows, "features"), names_in(rows, "labels")
    for row in rows:
        pairs = sorted((features[name], value) for name, value in row["features"].items())
        print(",".join(str(labels[name]) for name in row["labels"]), *(f"{i}:{x}" for i, x in pairs), file=file)


def write_arff(rows: Rows, file: TextIO, sparse: bool = True) -> None:
    features, labels = names_in(rows, "features"), names_in(rows, "labels")
    print(
        f"@relation 'rows: -C {len(labels)}'", *(f"@attribute L{name} {{0,1}}" for name in labels), sep="\n", file=file
    )
    print(*([f"@attribute {name} numeric" for name in features] or ["@attribute text string"]), sep="\n", file=file)
    print("@data", file=file)
    for row in rows:
        cells: dict[int, Any] = {labels[name]: 1 for name in row["labels"]}
        if features:
            cells |= {len(labels) + features[name]: value for name, value in row["features"].items()}
        else:
            cells[len(labels)] = repr(row["text"])
        if sparse:
            print("{" + ",".join(f"{column} {cells[column]}" for column in sorted(cells)) + "}", file=file)
        else:
            print(*(cells.get(column, 0) for column in range(len(labels) + len(features))), sep=",", file=file)


Writers = dict[str, Callable[[Rows, TextIO], None]]
ANY_ROWS: Writers = {"JSON Lines": write_jsonl, "JSON": write_json}
TABLES: Writers = {
    "CSV": write_table,
    "CSV, 0/1 labels": partial(write_table, flags=True),
    "Parquet": write_parquet,
    "Parquet, 0/1 labels": write_flagged_parquet,
}
TEXTS: Writers = {**ANY_ROWS, **TABLES, "fastText": write_fasttext}
CASES: dict[str, Writers] = {
    "streams/reuters.jsonl.gz": {**TEXTS, "TSV": partial(write_table, delimiter="\t"), "ARFF": write_arff},
    "streams/goemotions.jsonl.gz": {
        **TEXTS,
        "JSON Lines, title and body": write_two_texts,
        "JSON Lines, label objects": write_objects,
        "CSV, printed lists": write_printed,
        "Excel": write_excel,
    },
    "rcv1/train_15000.svm.gz": {**ANY_ROWS, "LIBSVM": write_libsvm, "ARFF": write_arff},
    "mulan/yeast.arff.gz": {**ANY_ROWS, **TABLES, "LIBSVM": write_libsvm, "ARFF": partial(write_arff, sparse=False)},
}
LEAST_ROWS = 10_000


def best_time(work: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs + 1):  # the first run loads the kernels
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times[1:])


def read_through(path: Path) -> None:
    for _ in read(path):
        pass


def learn(batches: list[Batch]) -> None:
    model = Model(Recipe.named())
    for batch in batches:
        model.run(batch)


def files(bench: Bench) -> Iterator[Table]:
    """Two text streams and two numeric sets are written in each format that can hold them, repeated to at least 10,000
    rows. Reading includes opening the file and choosing its columns. Learning is the default model's, on the same rows.
    Each figure is the best run's.
    """
    table = Table("Reading a file, in CPU microseconds a row", ("data", "format", "reading", "tagging and learning"))
    path = bench.scratch / "rows"
    for name, writers in CASES.items():
        rows = rows_of(DATA / name)
        rows *= math.ceil(LEAST_ROWS / len(rows))
        learning = None
        with _collecting_as_the_commands_do():
            for title, write in writers.items():
                with path.open("w", encoding="utf-8", newline="") as file:
                    write(rows, file)
                learning = learning or best_time(partial(learn, list(read(path))), bench.runs)
                reading = best_time(partial(read_through, path), bench.runs)
                costs = (microseconds(seconds, len(rows)) for seconds in (reading, learning))
                table.add(Path(name).name.partition(".")[0], title, *costs)
    yield table


def records(bench: Bench) -> Iterator[Table]:
    """The service's parser on the first 10,000 documents of two streams, as JSON in several shapes. Beside it is the
    standard library's `json.loads` on the same bytes, which validates nothing.
    """
    table = Table("Parsing a record, in CPU microseconds", ("stream", "record", "streamml", "`json.loads`"))
    shapes: dict[str, tuple[Callable[[dict[str, Any]], dict[str, Any]], FieldSettings]] = {
        "plain": (dict, FieldSettings()),
        "labels in one string": (lambda row: row | {"labels": ";".join(row["labels"])}, FieldSettings()),
        "label objects": (lambda row: row | {"labels": as_objects(row["labels"])}, FieldSettings()),
        "nested": (lambda row: {"story": row}, FieldSettings(text_field=("story.text",), label_field="story.labels")),
        "two categories": (lambda row: row | {"plan": "pro", "zip": 10}, FieldSettings(category_field=("plan", "zip"))),
    }
    for name in ("reuters", "goemotions"):
        rows = rows_of(DATA / f"streams/{name}.jsonl.gz")[:LEAST_ROWS]
        with _collecting_as_the_commands_do():
            for title, (shape, fields) in shapes.items():
                values = [json.dumps({"id": f"d{number}"} | shape(row)).encode() for number, row in enumerate(rows)]
                jobs = (partial(parse_all, parse, values) for parse in (Parser(fields).document, json.loads))
                table.add(name, title, *(microseconds(best_time(job, bench.runs), len(rows)) for job in jobs))
    yield table


def parse_all(parse: Callable[[bytes], object], values: list[bytes]) -> None:
    list(map(parse, values))


@contextmanager
def _collecting_as_the_commands_do() -> Iterator[None]:
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    gc.freeze()  # so that no run pays for collecting among the rows that are held here
    try:
        yield
    finally:
        gc.unfreeze()
        gc.set_threshold(*thresholds)
