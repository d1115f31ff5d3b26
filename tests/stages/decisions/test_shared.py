"""The shared decision against a slow twin, which solves its least squares afresh and keeps pairs in a dict."""

from collections import defaultdict

import numpy as np
import pytest
from scipy.special import expit, logit

from streamml import SharedLORM, Tagger
from streamml.stages.contract import NOTHING, WHOLE_SET
from streamml.stages.decisions.shared import tuning as t
from streamml.stages.decisions.shared.priors import PRIORS
from streamml.stages.features import text
from tests.stages.rows import Row, chunk_of, decide, noisy_scores, start
from tests.streams import micro_f1, topical

NAMES = [f"name{letter}" for letter in "abcdefghijklmn"]  # five letters, so that each is its own stem


class Ridge:
    def __init__(self, inputs):
        self.inputs, self.gram, self.weights = inputs, t.RIDGE * np.eye(len(inputs)), np.zeros(len(inputs))

    def of(self, x):
        return np.array([x[name] for name in self.inputs])

    def step(self, x, residual, curvature):
        self.gram += curvature * np.outer(x, x)
        self.weights += np.linalg.solve(self.gram, residual * x)

    def forget(self, examples, period=16):
        if examples % period == 0:
            size = len(self.inputs)
            turn = np.eye(size)[examples // period % size]
            self.gram *= np.exp(-period / t.MEMORY)
            lost = -t.RIDGE * np.expm1(-size * period / t.MEMORY)
            self.step(turn, -lost * (turn @ self.weights), lost)


class Twin:
    """For one channel, no embedding, and names of one word."""

    def __init__(self, labels):
        inputs = "CONSTANT OWN_PRESENCE CROWD_SHARE CROWD FREQUENCY NOVELTY NOVEL_SCORE LATELY_SEEN JUST_SEEN CERTAINTY"
        self.main = Ridge([*inputs.split(), "SCORES", "RIVAL_SCORE"])
        self.names = Ridge(["NAMED", "NAME_TRUST", "NAME_NOVELTY", "NAME_STRENGTH"])
        self.seen = [[] for _ in range(labels)]  # when each label applied
        self.mentions = [[] for _ in range(labels)]  # whether it applied, each time that it was named
        self.pairs, self.evidence = defaultdict(float), defaultdict(float)
        self.means, self.counts, self.spread = {True: 0.3, False: -0.7}, {True: 1, False: 1}, 0.5
        self.sizes, self.hits, self.claims = [], 1.6, 8.0

    def assess(self, scores, named):
        """Each candidate's inputs, with its offset and margin."""
        young = (1 + len(self.sizes) / t.YOUNG_EXAMPLES) ** -0.5
        novelty = np.array([len(times) + 1 for times in self.seen]) ** -0.5
        odds = (scores - sum(self.means.values()) / 2) * t.ODDS_PER_SPREAD / self.spread
        order = np.argsort(-odds - (named > 0) * (t.NAME_LIFT + t.NOVEL_NAME_LIFT * novelty), kind="stable").tolist()
        odds = odds.clip(t.LOWEST_ODDS, t.HIGHEST_ODDS)
        count = int(t.SPARE_CANDIDATES + t.YOUNG_CANDIDATES * young**2 + 2 * np.mean(self.sizes or [1]))
        while True:
            table = {label: self.inputs(label, order[:count], odds, named, young) for label in order[:count]}
            if count >= len(order) or max(table[order[count - 1]]["margin"], odds[order[count - 1]]) <= 0:
                return table
            count *= 2

    def inputs(self, label, candidates, odds, named, young):
        n, times, mentions, score = len(self.sizes), self.seen[label], self.mentions[label], odds[label]
        presence, is_named = expit(odds + t.PRESENCE_SHIFT), float(named[label] > 0)
        crowd, novelty = presence[candidates].sum(), (len(times) + 1) ** -0.5
        share, first = (len(times) + 1) / (n + t.PRIOR_EXAMPLES), min(times, default=0)
        lately = np.exp((np.array(times) - n) / t.RECENT).sum()
        trust = (sum(mentions) + t.PRIOR_MENTIONS * t.PRIOR_TRUST) / (len(mentions) + t.PRIOR_MENTIONS)
        x = {
            "NAMED": is_named,
            "NAME_TRUST": is_named * logit(trust),
            "NAME_NOVELTY": is_named * novelty,
            "NAME_STRENGTH": novelty * np.sqrt(named[label]),
            "YOUNG": young,
            "YOUNG_FREQUENCY": young * t.FREQUENCY_SCALE * np.log(share),
            "YOUNG_CHOICES": young * novelty * (1 - is_named) * np.log(len(odds) / t.USUAL_CHOICES),
            "YOUNG_RIVAL_NAME": young * (named[candidates].any() - is_named),
            "CONSTANT": 1,
            "OWN_PRESENCE": presence[label],
            "CROWD_SHARE": presence[label] / crowd,
            "CROWD": np.log(crowd),
            "FREQUENCY": t.FREQUENCY_SCALE * np.log(share),
            "NOVELTY": novelty,
            "NOVEL_SCORE": novelty * (score + t.PRESENCE_SHIFT),
            "LATELY_SEEN": np.log((lately + t.LATELY_PRIOR) / (share * min(t.RECENT, n) + t.LATELY_PRIOR)),
            "JUST_SEEN": 1 / (1 + n - times[-1]) / (1 + t.JUST_SEEN_DAMPING * share) if times else 0,
            "CERTAINTY": max(score - t.CERTAIN_ODDS, 0),
            "SCORES": score,
            "RIVAL_SCORE": odds[next(other for other in candidates if other != label)],
        }
        causes = {other: presence[other] for other in (label, *candidates[: t.NEIGHBOURS])}
        youth = novelty * first / (n + t.MEMORY) * t.YOUTH_GAP / (t.YOUTH_GAP + (n - first) / (len(times) + 1))
        offset = score + t.YOUTH_BOOST * youth * (len(times) > 1) * (score - odds[candidates].min())
        offset += sum(self.pairs[other, label] * weight for other, weight in causes.items())
        offset += sum(both[0] * x.get(name, 0) for name, both in PRIORS.items()) + self.names.weights @ self.names.of(x)
        bonus = t.RARITY_BONUS * n / (n + t.RARITY_EXAMPLES) + t.FIRST_BONUS / (1 + n)
        cut = logit(np.clip(self.hits / self.claims, t.LOWEST_CUT, t.HIGHEST_CUT))
        margin = offset + self.main.weights @ self.main.of(x) - cut + bonus * novelty
        margin = margin if times or is_named else min(margin, -t.OTHERS_GAP)
        return x | {"causes": causes, "offset": offset, "margin": margin}

    def learn(self, table, scores, named, truth):
        for label, x in table.items():
            applies = label in truth
            p = expit(x["offset"] + self.main.weights @ self.main.of(x))
            if abs(residual := applies - p) >= t.FOREGONE:
                curvature = max(p * (1 - p), t.CURVATURE_PER_RESIDUAL * abs(residual), t.LEAST_CURVATURE)
                for ridge in (self.main, self.names):
                    ridge.step(ridge.of(x), residual, curvature)
                for other, presence in x["causes"].items():
                    self.evidence[other, label] += (residual * presence) ** 2
                    self.pairs[other, label] += (
                        t.PAIR_STEP * residual * presence / (1 + self.evidence[other, label]) ** 0.5
                    )
            self.counts[applies] += 1
            self.means[applies] += (scores[label] - self.means[applies]) / self.counts[applies]
            distance = abs(scores[label] - sum(self.means.values()) / 2)
            self.spread += (distance - self.spread) / sum(self.counts.values())
        chosen = {label for label, x in table.items() if x["margin"] > 0}
        self.hits = (self.hits + len(chosen & set(truth))) * (1 - 1 / t.MEMORY)
        self.claims = (self.claims + len(chosen) + len(truth)) * (1 - 1 / t.MEMORY)
        self.sizes.append(len(truth))
        for ridge in (self.main, self.names):
            ridge.forget(len(self.sizes))
        for label in np.flatnonzero(named):
            self.mentions[label].append(label in truth)
        for label in truth:
            self.seen[label].append(len(self.sizes))


def name_keys():
    (data, kinds), tokens = text.encode([" ".join(NAMES)]), np.empty((100, 4), np.uint32)
    return tokens[: text.tokenise(data, kinds, 0, tokens)[0], text.WORD]


def test_its_margins_are_those_of_its_slow_twin():
    random, labels, count = np.random.default_rng(0), len(NAMES), 150
    marks = random.random((count, labels)) < 0.6 / np.arange(1, labels + 1)
    named = (random.random(marks.shape) < np.where(marks, 0.5, 0.05)) * random.uniform(0.1, 1, marks.shape)
    rows = []
    for row in range(count):
        features = {label: named[row, label] for label in np.flatnonzero(named[row]).tolist()}
        rows.append(Row(features, np.flatnonzero(marks[row]).tolist(), WHOLE_SET if row % 7 else NOTHING))
    chunk = chunk_of(rows, labels)._replace(keys=name_keys()[np.nonzero(named)[1]])
    scores, state, twin = noisy_scores(0, chunk), start(SharedLORM()), Twin(labels)
    state.add_labels(NAMES)
    for row, margins in enumerate(decide(state, chunk, scores)):
        table = twin.assess(scores[0, row].astype(float), named[row])
        assert margins[list(table)] == pytest.approx([x["margin"] for x in table.values()], abs=1e-3)
        assert np.delete(margins, list(table)).max(initial=-np.inf) < min(0, *margins[list(table)])
        if rows[row].label_kind == WHOLE_SET:
            twin.learn(table, scores[0, row].astype(float), named[row], rows[row].labels)


def test_a_name_helps_from_its_first_example():
    for labels, first in ((["printer", "password"], "password"), (["printer", "C152"], "printer")):
        tagger = Tagger()
        tagger.learn_many(["we are out of toner", "my login has expired"], labels)
        assert next(iter(tagger.tag_one("need new password").scores)) == first


def test_names_that_mislead_do_little_harm():
    rows, figures = topical(800), []
    for name in ("C{}0", "c{}", "t{}w1"):  # no word, a word of many rows, and another label's word
        truths = [[name.format(int(label[5:]) + 1) for label in truth] for truth in rows.truths]
        figures.append(micro_f1(Tagger().tag_many(rows.texts, truths), truths))
    assert min(figures[1:]) > figures[0] - 0.02
