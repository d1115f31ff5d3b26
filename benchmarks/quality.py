"""Prequential accuracy on text and on feature vectors, and what each part of the default model adds."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from time import process_time
from typing import Any

from river import optim

from benchmarks.bench import Bench
from benchmarks.data import Stream, load
from benchmarks.ours import chosen
from benchmarks.river_peer import run_river
from benchmarks.scoring import Score, score
from benchmarks.tables import Table, microseconds, verdict
from benchmarks.vowpal import Protocol, Vowpal, vowpal_on
from streamml.data.batch import Batch
from streamml.evaluation import Evaluation
from streamml.model import Model, warm_up
from streamml.recipe import Recipe, decision_named, rankers_named
from streamml.settings.groups import ModelSettings

TEXT_TARGETS = {"reuters": 0.875, "arxiv": 0.72, "goemotions": 0.52, "debtags": 0.6, "duee_zh": 0.9}
MOST_CALIBRATION_ERROR = 0.03
VECTOR_SETS = {  # the file, the best micro-F1 of the 17 stream learners in arXiv 2410.20242, and the target
    "20NG": ("meka/20NG-F.arff.gz", 0.662, 0.76),
    "Slashdot": ("meka/SLASHDOT-F.arff.gz", 0.458, 0.53),
    "enron": ("mulan/enron.arff.gz", 0.520, 0.58),
    "bibtex": ("mulan/bibtex.arff.gz", 0.347, 0.44),
    "yeast": ("mulan/yeast.arff.gz", 0.613, 0.65),
}
SHORTLIST = 3  # how many of VW's best settings are tried again with late labels
RIVER_ROWS = 1000
RIVER_STEPS = (1.0, 3.0)


def _results(rows: Batch, delay: int = 0, **settings: Any) -> dict[str, Any]:
    evaluation = Evaluation(Model(Recipe.named(**settings)))
    evaluation.prequential([rows], delay=delay)
    return evaluation.results()


def _against(ours: float, theirs: float) -> tuple[str, str, str]:
    return f"{ours:.3f}", f"{theirs:.3f}", verdict(ours > theirs, peer_wins=theirs > ours)


def _reaching(ours: float, theirs: float, target: float) -> tuple[str, str, str, str]:
    return f"{ours:.4f}", f"{theirs:.3f}", f"{target:.3f}", verdict(ours >= target, peer_wins=theirs > ours)


def text(bench: Bench) -> Iterator[Table]:
    """All figures are prequential: each row is tagged, scored and then learned, from the first row on. VW's figure
    in each table is its best for that measure, so its three figures for a stream may come from three settings.
    """
    micro = Table("Micro-F1 on text", ("stream", "streamml", "VW's best", "target", ""))
    macro = Table("Macro-F1 on text, to be above VW's", ("stream", "streamml", "VW's best", ""))
    hamming = Table(
        "Hamming loss with `--objective hamming`, to be below VW's", ("stream", "streamml", "VW's best", "")
    )
    calibration = Table("Expected calibration error of the reported scores", ("stream", "streamml", "at most", ""))
    settings = Table("The streams, and VW's setting with the best micro-F1", ("stream", "rows", "labels", "setting"))
    for stream in bench.streams():
        peer, ours, name = vowpal_on(bench, stream), _results(stream.batch()), stream.name
        micros, macros, losses = zip(*peer.search().values(), strict=True)
        micro.add(name, *_reaching(ours["micro_f1"], max(micros), TEXT_TARGETS[name]))
        macro.add(name, *_against(ours["macro_f1"], max(macros)))
        loss, lowest = _results(stream.batch(), objective="hamming")["hamming_loss"], min(losses)
        hamming.add(name, f"{loss:.5f}", f"{lowest:.5f}", verdict(loss < lowest, peer_wins=lowest < loss))
        error = ours["calibration_error"]
        calibration.add(name, f"{error:.4f}", MOST_CALIBRATION_ERROR, verdict(error < MOST_CALIBRATION_ERROR))
        settings.add(name, f"{len(stream):,}", len(stream.labels), f"`{peer.best()}`")
    yield from (micro, macro, hamming, calibration, settings)


def vectors(bench: Bench) -> Iterator[Table]:
    """Feature vectors are read in file order. "Best published" is the best of 17 stream learners in the MLHAT
    authors' results (arXiv 2410.20242). It is quoted, not run, and their row order may differ.
    """
    table = Table("Micro-F1 on feature vectors", ("data set", "streamml", "best published", "target", ""))
    for name, (file, published, target) in VECTOR_SETS.items():
        table.add(name, *_reaching(_results(load(file))["micro_f1"], published, target))
    yield table


def scarce(bench: Bench) -> Iterator[Table]:
    """Every row is still scored. With one row in ten labelled, VW's whole grid is searched again; with late labels,
    its three best settings are.
    """
    columns = "stream", "streamml", "VW's best", ""
    few = Table("Micro-F1 with one document in ten labelled, to be above VW's", columns)
    late = Table("Micro-F1 with labels 1,000 documents late, to be above VW's", columns)
    for stream in bench.streams():
        shortlist = list(vowpal_on(bench, stream).search())[:SHORTLIST]
        shown = [None if row % 10 else truth for row, truth in enumerate(stream.truths)]
        ours = score(chosen(Batch(stream.texts, None, shown)), stream.truths)
        theirs = max(Vowpal(bench, stream, Protocol(one_in=10)).search().values())
        few.add(stream.name, *_against(ours.micro_f1, theirs.micro_f1))
        theirs = max(Vowpal(bench, stream, Protocol(delay=1000)).search(shortlist).values())
        late.add(stream.name, *_against(_results(stream.batch(), delay=1000)["micro_f1"], theirs.micro_f1))
    yield from (few, late)


def _river_score(rows: Stream, step: float) -> Score:
    return score(run_river(rows, rows.labels, optim.AdaGrad(step)), rows.truths)


def rivers(bench: Bench) -> Iterator[Table]:
    """river's `PerOutputClassifier(LogisticRegression)` on tf-idf takes milliseconds a document, so it is scored on
    the start of each stream only, with the better of two AdaGrad step sizes.
    """
    title = f"Micro-F1 on the first {RIVER_ROWS:,} documents, to be above river's"
    table = Table(title, ("stream", "streamml", "river's best", ""))
    for stream in bench.streams():
        rows = stream[:RIVER_ROWS]
        content, trial = b"".join(rows.messages()), f"river {version('river')} on {rows.name} with AdaGrad"
        best = max(bench.remembered(f"{trial}({x})", content, partial(_river_score, rows, x)) for x in RIVER_STEPS)
        table.add(stream.name, *_against(score(chosen(rows.batch()), rows.truths).micro_f1, best.micro_f1))
    yield table


def _variants() -> list[Recipe]:
    """From the papers' pipeline to the default, one change at a time."""
    default = Recipe.named()
    linear = replace(default, rankers=default.rankers[:1])
    return [
        ModelSettings(preset="papers").recipe(),
        Recipe.named("mmp,rdt", "tcrs"),
        Recipe.named("mmp", "tcrs"),
        Recipe.named("mmp"),
        replace(linear, decision=decision_named("tcrs")),
        linear,
        replace(linear, rankers=linear.rankers + rankers_named("rdt")),
        default,
    ]


def parts(bench: Bench) -> Iterator[Table]:
    """The rows lead from the papers' pipeline to the default. The cost is one run over all of a table's rows."""
    texts = {stream.name: stream.batch() for stream in bench.streams()}
    numbers = {name: load(file) for name, (file, _, _) in VECTOR_SETS.items()}
    notes = {0: " (`--preset papers`)", len(_variants()) - 1: " (the default)"}
    for kind, data in (("text", texts), ("feature vectors", numbers)):
        table = Table(f"What each part adds to micro-F1 on {kind}", ("ranker", "decision", *data, "CPU µs a row"))
        for place, recipe in enumerate(_variants()):
            warm_up(recipe)
            figures, seconds = [], 0.0
            for rows in data.values():
                started = process_time()
                predictions = Model(recipe).run(rows)
                seconds += process_time() - started
                figures.append(f"{score([tags.labels for tags in predictions], rows.truths).micro_f1:.3f}")
            ranker = ",".join(ranker.name for ranker in recipe.rankers)
            cost = microseconds(seconds, sum(map(len, data.values())))
            table.add(ranker, recipe.decision.name + notes.get(place, ""), *figures, cost)
        yield table
