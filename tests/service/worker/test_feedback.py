"""The feedback that people really give teaches a worker what it teaches the model alone."""

from streamml.evaluation.reviewers import REVIEWS
from streamml.model import Model
from streamml.recipe import Recipe
from tests.service.reviewers import feedback_on, reviewed_worker, turns
from tests.streams import micro_f1, vague

WARM, SPELL = 300, 300
SPELLS = [
    *(REVIEWS[kind] for kind in ("corrections", "additions", "removals", "additions-as-sets", "whole")),
    lambda served, true: [],
]


def test_a_worker_answers_as_its_model_would_under_every_kind_of_feedback(service):
    stream, clean, model = vague(WARM + len(SPELLS) * SPELL), vague(500, seed=1), Model(Recipe.named())
    with reviewed_worker(service) as reviewers:
        warm = stream.take(range(WARM))
        assert reviewers.tag(warm) == list(model.run(warm))
        unaided = micro_f1(model.run(clean.unlabelled()), clean.truths)
        for first, review in zip(range(WARM, len(stream), SPELL), SPELLS, strict=True):
            rows, expected = stream.take(range(first, first + SPELL)), []
            for turn in turns(rows):
                expected += (answers := list(model.run(turn.unlabelled())))
                model.learn(turn.with_truths(feedback_on(answers, turn, review)))
            assert reviewers.review(rows, review) == expected
        assert micro_f1(reviewers.tag(clean.unlabelled()), clean.truths) > unaided
