"""The default ranker's challenger takes over after a lasting change of meaning, and only then."""

from streamml.model import Model
from streamml.recipe import Recipe
from streamml.stages.rankers.arow import trial, tuning
from tests.streams import micro_f1, vague

STREAM = vague(4000)
PERMUTED = STREAM.with_truths([[f"label{(int(label[5:]) + 5) % 12}" for label in truth] for truth in STREAM.truths])


def sides(model):
    state = model.snapshot().arrays["ranker0.trial"]
    return state[trial.INCUMBENT], state[trial.CHALLENGER]


def test_a_challenger_that_stays_ahead_takes_over():
    model = Model(Recipe.named())
    for _ in range(3):
        model.learn(STREAM)
    incumbent, _ = sides(model)
    model.learn(PERMUTED.take(range(500)))
    _, challenger = sides(model)
    assert challenger != incumbent
    later = vague(tuning.VERDICT_AGE + 500, seed=1)
    later = later.with_truths([[f"label{(int(label[5:]) + 5) % 12}" for label in truth] for truth in later.truths])
    answers = list(model.run(later))
    assert sides(model) == (challenger, challenger)
    assert (
        micro_f1(answers[-500:], later.truths[-500:]) > micro_f1(answers[-2500:-1500], later.truths[-2500:-1500]) - 0.03
    )


def test_a_challenger_is_dropped_when_the_old_meanings_return():
    model = Model(Recipe.named())
    model.learn(STREAM)
    incumbent, _ = sides(model)
    model.learn(PERMUTED.take(range(100)))
    assert sides(model)[1] != incumbent
    model.learn(vague(1500, seed=1))
    assert sides(model) == (incumbent, incumbent)
