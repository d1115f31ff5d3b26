"""Vowpal Wabbit as a peer: its input, its native driver, and the search for its best settings."""

import re
from collections.abc import Iterable, Sequence
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple

from benchmarks.bench import Bench
from benchmarks.data import Stream
from benchmarks.scoring import Score, score
from benchmarks.timing import Cost, Job, alternate, less, run_python, run_started

_TOKEN = re.compile(r"[\u3005-\u9fff]|[^\W\u3005-\u9fff]+")  # a Chinese or Japanese character, or a word


def _one_against_all(loss: str, rates: Iterable[float], extra: str = "") -> list[str]:
    return [f"--multilabel_oaa K -b 25 --loss_function {loss} -l {rate}{extra}" for rate in rates]


GRID = (
    *_one_against_all("squared", (0.2, 0.35, 0.5, 1)),
    *_one_against_all("hinge", (0.2, 0.35, 0.5, 1, 1.5, 3)),
    *_one_against_all("logistic", (1.5, 5)),
    *_one_against_all("squared", (0.2, 0.5), " --ngram 2"),
    *_one_against_all("hinge", (0.5, 1.5), " --ngram 2"),
    *(f"--plt K -b 25 --loss_function logistic -l 1.5 --threshold {threshold}" for threshold in (0.2, 0.3)),
)
FASTEST = "--multilabel_oaa K -b 18 --loss_function hinge"  # its default table, which fits the processor's cache


class Protocol(NamedTuple):
    """Which rows are learned, and when. Every row is tagged and scored."""

    one_in: int = 1
    delay: int = 0


PREQUENTIAL = Protocol()


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(text.lower())


def features(text: str) -> str:
    return f"| {' '.join(tokens(text))}"


def arguments(setting: str, labels: int) -> list[str]:
    return [*setting.replace("K", str(labels)).split(), "--quiet"]


def workspace(setting: str, labels: int) -> Any:
    """VW's Python binding."""
    from vowpalwabbit import Workspace

    return Workspace(arg_list=arguments(setting, labels))


class Vowpal:
    """A stream as VW reads it: ready-made tokens, labels as sorted integers, and their count known in advance."""

    def __init__(self, bench: Bench, stream: Stream, protocol: Protocol = PREQUENTIAL) -> None:
        self._bench, self.stream = bench, stream
        ids = {label: place for place, label in enumerate(stream.labels)}
        self.unlabelled = list(map(features, stream.texts))
        numbers = (",".join(map(str, sorted(map(ids.__getitem__, truth)))) for truth in stream.truths)
        self.labelled = [f"{labels} {line}" for labels, line in zip(numbers, self.unlabelled, strict=True)]
        lines, self._answers = self._schedule(protocol)
        folder = Path(mkdtemp(dir=bench.scratch))
        self._rows, self._first_row, self._output = folder / "rows.vw", folder / "first.vw", folder / "output.txt"
        self._rows.write_text("\n".join(lines) + "\n", encoding="utf-8")
        self._first_row.write_text("0 | word\n")

    def _schedule(self, protocol: Protocol) -> tuple[list[str], list[int]]:
        """The file's lines, and the line whose prediction answers each row. VW predicts a line before learning it."""
        lines: list[str] = []
        answers = []
        for row, unlabelled in enumerate(self.unlabelled):
            due = row - protocol.delay
            learns = due >= 0 and due % protocol.one_in == 0
            answers.append(len(lines))
            if protocol.delay or not learns:
                lines.append(unlabelled)
            if learns:
                lines.append(self.labelled[due])
        return lines, answers

    def _command(self, setting: str, rows: Path) -> list[object]:
        return ["vowpalwabbit", "-d", rows, "-p", self._output, *arguments(setting, len(self.stream.labels))]

    def _drive(self, setting: str, rows: Path) -> Cost:
        return run_started(*self._command(setting, rows))

    def chosen(self, setting: str) -> list[list[str]]:
        """The label set that the native driver gives each row."""
        self._drive(setting, self._rows)
        lines, labels = self._output.read_text().splitlines(), self.stream.labels
        return [[labels[int(number)] for number in re.findall(r"\d+", lines[line])] for line in self._answers]

    def search(self, settings: Sequence[str] = GRID) -> dict[str, Score]:
        """Each setting's score, the best micro-F1 first."""
        rows = self._rows.read_bytes() + repr(self.stream.truths).encode()
        scores = {}
        for setting in settings:
            trial = f"Vowpal Wabbit {version('vowpalwabbit')} {setting} on {self.stream.name}"
            scores[setting] = self._bench.remembered(trial, rows, partial(self._score, setting))
        return dict(sorted(scores.items(), key=lambda item: -item[1].micro_f1))

    def _score(self, setting: str) -> Score:
        return score(self.chosen(setting), self.stream.truths)

    def best(self, settings: Sequence[str] = GRID) -> str:
        return next(iter(self.search(settings)))

    def start_up(self, setting: str) -> Cost:
        """A whole process on one row."""
        command = self._command(setting, self._first_row)
        return alternate({setting: lambda: run_python("-m", *command)[0]}, self._bench.runs)[setting]

    def job(self, setting: str) -> Job:
        """One pass of the native driver, less its start-up."""
        start_up = alternate({setting: partial(self._drive, setting, self._first_row)}, self._bench.runs)[setting]
        return lambda: less(self._drive(setting, self._rows), start_up)


@cache
def vowpal_on(bench: Bench, stream: Stream) -> Vowpal:
    return Vowpal(bench, stream)
