"""Fits the weights that the shared decision starts from, and prints them for `decisions/shared/priors.py`.

New models are started at two places in each English stream: with its labels as a taxonomy, with a taxonomy of only
its commonest labels, and with none. One logistic regression is fitted on all their candidates. Rows 4,001 to 5,000,
on which the learning curves are measured, play no part.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import expit

from benchmarks.data import load_stream
from benchmarks.embedded import ENGLISH, MINILM, first_rows
from streamml.data.batch import Batch
from streamml.model import Model
from streamml.recipe import Recipe
from streamml.stages.decisions.shared import layout as at
from streamml.stages.decisions.shared import priors

STARTS, EXAMPLES, UNSEEN = (1000, 2500), 400, 100
FEW_LABELS = 6
WEIGHTS = {"all": 1.0, "few": 0.3, "none": 0.5}  # of each kind of start
HALF_WEIGHT = 300  # examples after which a row counts half as much as the first
RIDGE, ROUNDS, NEWTON_STEPS = 2.0, 2, 20


def starts(encoder: str | None) -> Iterator[tuple[Model, Batch, float]]:
    for name in ENGLISH:
        rows = first_rows(name, encoder).take(range(4000))
        few = [label for label, _ in Counter(label for truth in rows.truths for label in truth).most_common(FEW_LABELS)]
        settings: dict[str, dict[str, Any]] = {
            "all": {"taxonomy": load_stream(name).labels},
            "few": {"taxonomy": few, "allowed_labels": few},
            "none": {},
        }
        for kind, weight in WEIGHTS.items():
            for start in STARTS:
                kept = [row for row in range(start, len(rows)) if kind != "few" or set(few) & set(rows.truths[row])]
                model = Model(Recipe.named(encoder=encoder, **settings[kind]))
                yield model, rows.take(kept[: UNSEEN + EXAMPLES]), weight


def candidates(model: Model, rows: Batch, weight: float) -> np.ndarray:
    """For each candidate: its inputs, the log odds that no weight gives, whether it applied, and its weight."""
    decision, found = model._pipeline.decision, []
    learned, has_meaning = decision._learned, int(model.recipe.has_meaning)
    model.tag_one("", None)
    for row, (text, truth) in enumerate(zip(rows.texts, rows.truths, strict=True)):
        vector = rows.vectors[row] if rows.vectors else b""
        decision._work.table[:] = 0
        model.tag_one(text, None, vector)
        table = decision._work.table[decision._work.table[:, at.CONSTANT] == 1]
        inputs = table[:, : at.PRESENCE]
        offset = (
            table[:, at.OFFSET] - inputs @ learned.priors[has_meaning] - inputs[:, : at.YOUNG] @ learned.name_weights[0]
        )
        applied = [model.labels[label] in truth for label in decision._work.best[: len(table)]]
        fading = np.full(len(table), (1 + 3 * model.learned / HALF_WEIGHT) ** -0.5)
        found.append(np.column_stack([inputs, offset, applied, fading]))
        if row >= UNSEEN:
            model.learn_one(text, None, truth, vector)
    joined = np.concatenate(found)
    joined[:, -1] *= 200 * weight / (joined[:, -1] @ (joined[:, -2] + 0.1))  # streams count alike, whatever their sets
    return joined


def fit(encoders: tuple[str | None, ...]) -> dict[str, float]:
    data = np.concatenate([candidates(*start) for encoder in encoders for start in starts(encoder)])
    offset, applied, weight = data[:, -3:].T
    places = [getattr(at, name) for name in priors.PRIORS]
    columns = [place - at.PRESENCE if place < 0 else place for place in places]
    x, weights = data[:, :-3][:, columns], np.zeros(len(columns))
    for step in range(NEWTON_STEPS):
        p = expit(offset + x @ weights)
        curvature = weight * np.maximum(p * (1 - p), 0.1 / (1 + step * step))
        hessian = (x.T * curvature) @ x + RIDGE * np.eye(len(weights))
        weights += np.linalg.solve(hessian, x.T @ (weight * (applied - p)) - RIDGE * weights)
    return dict(zip(priors.PRIORS, weights.round(2).tolist(), strict=True))


def main() -> None:
    for _ in range(ROUNDS):  # what the label pairs learn depends on the weights
        words, meaning = fit((None,)), fit(("static", MINILM))
        priors.PRIORS.update({name: (words[name], meaning[name]) for name in words})
    for name, both in priors.PRIORS.items():
        print(f'    "{name}": {both},')


if __name__ == "__main__":
    main()
