"""Accuracy from the first labels on: with a taxonomy of names, with encoders, and at a given precision."""

from collections.abc import Iterator, Sequence
from functools import cache
from importlib.metadata import version
from itertools import pairwise
from statistics import mean

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.bench import Bench
from benchmarks.data import load_stream
from benchmarks.embedded import ENGLISH, FIRST_ROWS, MINILM, embedded, first_rows
from benchmarks.ours import chosen
from benchmarks.scoring import Score, score
from benchmarks.tables import Table, verdict
from streamml.data.batch import Batch, Truth
from streamml.model import Model
from streamml.recipe import Recipe

SIZES, TESTED = (0, 50, 200, 500), range(4000, FIRST_ROWS)
MEASURES = (*(f"after {size}" for size in SIZES), "prequential micro-F1", "prequential macro-F1")
MODELS = {  # the encoder, and the targets for each measure
    "names": (None, (0.20, 0.44, 0.51, 0.56, 0.655, 0.36)),
    "static": ("static", (0.22, 0.49, 0.55, 0.59, 0.675, 0.38)),
    "MiniLM": (MINILM, (0.26, 0.52, 0.58, 0.61, 0.69, 0.40)),
}
PEER_COSTS = (1, 10, 100, 1000)
MOST_HARM = 0.005
HOLDOUT_STREAMS, HOLDOUT_GAIN = ("reuters", "stackoverflow", "movies", "goemotions"), 0.02
PRECISIONS, PRECISION_EXAMPLES, MOST_SHORTFALL, LEAST_RECALL = (0.9, 0.95), 2000, 0.02, 0.85


def _frozen(model: Model, rows: Batch) -> float:
    return score([tags.labels for tags in model.run(rows.unlabelled())], rows.truths).micro_f1


@cache
def curve(name: str, encoder: str | None, *, taxonomy: bool = True) -> list[float]:
    """A figure for each of `MEASURES`."""
    rows, figures, answers = first_rows(name, encoder), [], []
    model = Model(Recipe.named(encoder=encoder, taxonomy=load_stream(name).labels if taxonomy else None))
    for first, end in pairwise((*SIZES, FIRST_ROWS)):
        figures.append(_frozen(model, rows.take(TESTED)))
        answers += [tags.labels for tags in model.run(rows.take(range(first, end)))]
    return [*figures, *score(answers, rows.truths)[:2]]


def _marks(labels: Sequence[str], truths: Sequence[Truth]) -> np.ndarray:
    return np.array([[label in truth for label in labels] for truth in map(set, truths)])


def _hits_by_cut(scores: np.ndarray, marks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each cut between two different scores, how many are above it and how many of those are right."""
    order = np.argsort(-scores, axis=None)
    ends = np.flatnonzero(np.diff(scores.ravel()[order], append=-np.inf))
    return ends + 1, marks.ravel()[order].cumsum()[ends]


def _peer(bench: Bench, name: str, size: int) -> float:
    rows = first_rows(name, MINILM)
    packed = b"".join(rows.vectors)

    def measure() -> Score:
        x = np.frombuffer(packed, np.int8).reshape(len(rows), -1).astype(float)
        x /= np.linalg.norm(x, axis=1, keepdims=True)
        marks, best = _marks(load_stream(name).labels, rows.truths), 0.0
        for cost in PEER_COSTS:
            scores = np.tile(marks[:size].mean(axis=0), (len(TESTED), 1))
            for label in np.flatnonzero(marks[:size].any(axis=0) & ~marks[:size].all(axis=0)):
                fitted = LogisticRegression(C=cost, max_iter=1000).fit(x[:size], marks[:size, label])
                scores[:, label] = fitted.predict_proba(x[TESTED])[:, 1]
            claims, hits = _hits_by_cut(scores, marks[TESTED])
            best = max(best, (2 * hits / (claims + marks[TESTED].sum())).max())
        return Score(best, 0, 0)

    return bench.remembered(f"scikit-learn {version('scikit-learn')} on {size} of {name}", packed, measure).micro_f1


def curves(bench: Bench) -> Iterator[Table]:
    """The first 5,000 rows of the six English streams, with the stream's label names as the taxonomy and no
    descriptions. "After n" is micro-F1 on rows 4,001 to 5,000 for a model that has learned only the first n. The
    decision's prior weights were fitted on other rows of these streams.

    The peer is the same frozen MiniLM with scikit-learn's logistic regression, fitted anew at each n. Its cost and
    its cut are the best in hindsight on the test rows.
    """
    means = Table("Learning curves, as the mean over the streams", ("measure", "no taxonomy", "figure", "target", ""))
    plain = np.mean([curve(name, None, taxonomy=False) for name in ENGLISH], axis=0)
    for title, (encoder, targets) in MODELS.items():
        figures = np.mean([curve(name, encoder) for name in ENGLISH], axis=0)
        for measure, without, figure, target in zip(MEASURES, plain, figures, targets, strict=True):
            means.add(
                f"{title}, {measure}", f"{without:.3f}", f"{figure:.3f}", f"{target:.3f}", verdict(figure >= target)
            )
    yield means

    each = Table("Micro-F1 on each stream, with MiniLM to be above the peer", ("stream", *MODELS, "peer", ""))
    for name in ENGLISH:
        for place, size in enumerate(SIZES):
            ours = [curve(name, encoder)[place] for encoder, _ in MODELS.values()]
            peer = size and _peer(bench, name, size)
            last = (f"{peer:.3f}", verdict(ours[-1] > peer, peer_wins=peer > ours[-1])) if size else ("", "")
            each.add(f"{name}, after {size}", *(f"{figure:.3f}" for figure in ours), *last)
    yield each

    harm = Table("English encoders on Chinese text (duee_zh)", ("encoder", "micro-F1", "without", "most harm", ""))
    without = curve("duee_zh", None, taxonomy=False)[-2]
    for encoder in ("static", MINILM):
        figure = curve("duee_zh", encoder, taxonomy=False)[-2]
        harm.add(encoder, f"{figure:.3f}", f"{without:.3f}", MOST_HARM, verdict(figure >= without - MOST_HARM))
    yield harm


def holdout(bench: Bench) -> Iterator[Table]:
    """Each model learns a stream's first 80% once, without a taxonomy, and is tested on the rest."""
    table = Table("Micro-F1 on the last fifth of a stream", ("stream", "words alone", "static", "MiniLM", "target", ""))
    all_figures = []
    for name in HOLDOUT_STREAMS:
        figures = []
        for encoder in (None, "static", MINILM):
            rows, model = embedded(load_stream(name), encoder), Model(Recipe.named(encoder=encoder))
            split = len(rows) * 4 // 5
            model.learn(rows.take(range(split)))
            figures.append(_frozen(model, rows.take(range(split, len(rows)))))
        all_figures.append(figures)
        table.add(name, *(f"{figure:.3f}" for figure in figures), "", "")
    means = [mean(column) for column in zip(*all_figures, strict=True)]
    met = means[-1] >= means[0] + HOLDOUT_GAIN
    table.add("mean", *(f"{figure:.3f}" for figure in means), f"{HOLDOUT_GAIN} above words alone", verdict(met))
    yield table


def precision(bench: Bench) -> Iterator[Table]:
    """Prequential, and scored from row 2,001 to the stream's end. "Best recall" is that of the one cut on the
    model's scores which, in hindsight, finds most at that precision.
    """
    columns = "stream", "wanted", "labels chosen", "precision", "recall", "best recall", ""
    table = Table("`--min-precision`, to be at most 0.02 short with 85% of the best recall", columns)
    for name in (*ENGLISH, "duee_zh"):
        stream = load_stream(name)
        truths = list(map(set, stream.truths[PRECISION_EXAMPLES:]))
        answers = list(Model(Recipe.named()).run(stream.batch()))[PRECISION_EXAMPLES:]
        listed = [
            (p, label in truth) for tags, truth in zip(answers, truths, strict=True) for label, p in tags.scores.items()
        ]
        claims, hits = _hits_by_cut(*np.array(listed).T)
        for wanted in PRECISIONS:
            sets = chosen(stream.batch(), Recipe.named(min_precision=wanted))[PRECISION_EXAMPLES:]
            count, right = sum(map(len, sets)), sum(map(len, map(set.intersection, truths, sets)))
            best, total = hits[hits >= wanted * claims].max(initial=0), sum(map(len, truths))
            met = right >= (wanted - MOST_SHORTFALL) * count and right >= LEAST_RECALL * best
            figures = f"{right / count:.3f}" if count else "", f"{right / total:.3f}", f"{best / total:.3f}"
            table.add(name, wanted, f"{count:,}", *figures, verdict(met))
    yield table
