"""The shared decision's arrays, and what their rows and columns hold."""

from typing import NamedTuple

import numpy as np

from streamml.stages import drift


class Learned(NamedTuple):
    """Three RLS learn how far this stream's weights are from the prior ones."""

    covariance: np.ndarray  # for rows that are judged by their words
    weights: np.ndarray
    meaning_covariance: np.ndarray  # for rows that also have an embedding
    meaning_weights: np.ndarray
    name_covariance: np.ndarray  # for the few candidates whose name is in the row
    name_weights: np.ndarray
    priors: np.ndarray  # a weight for every input: without an embedding, and with one
    totals: np.ndarray
    channels: np.ndarray
    histories: np.ndarray
    pairs: np.ndarray  # hashed


# The totals. HITS and CLAIMS give the running F1, and the state of a `drift` alarm comes last.
EXAMPLES, LABELS, SET_SIZE, HITS, CLAIMS, RELEVANT, IRRELEVANT, PARTIALS, ALARM = range(9)
FIRST_TOTALS = np.array([0, 0, 1, 1.6, 8, 1, 1, 0, *[0] * drift.SIZE], np.float64)

# A channel's mean score on relevant and on irrelevant candidates, and its mean distance from halfway between them.
HIGH, LOW, SPREAD = range(3)
FIRST_CHANNEL = np.array([0.3, -0.7, 0.5])

# A label's history: its examples, when the first and the last came, a count that fades, how often its name was in
# an example, and how often it then applied.
COUNT, FIRST, LAST, LATELY, MENTIONS, TRUE_MENTIONS = range(6)
HISTORY = 6

# A pair of labels: what one adds to the other's log odds, and its sum of squared gradients.
WEIGHT, EVIDENCE = range(2)

# A candidate's row of the table begins with its inputs. These are for its name:
NAMED, NAME_TRUST, NAME_NOVELTY, NAME_STRENGTH = range(4)
# These fade with the first examples, too soon for their weights to be learned:
YOUNG, YOUNG_FREQUENCY, YOUNG_CHOICES, YOUNG_RIVAL_NAME = range(4, 8)
# These are the main ones, with two for each channel from SCORES on:
CONSTANT, OWN_PRESENCE, CROWD_SHARE, CROWD = range(8, 12)
FREQUENCY, NOVELTY, NOVEL_SCORE, LATELY_SEEN, JUST_SEEN, CERTAINTY, SCORES = range(12, 19)
RIVAL_SCORE = SCORES + 1
# And these, counted from the end of the row, are for an embedding:
ESTIMATE, NOVEL_ESTIMATE, LIKE_EXAMPLES, NOVEL_LIKE_EXAMPLES, NAME_SHARE, NOVEL_LIKE_NAME = range(-11, -5)
PRESENCE, OFFSET, ODDS, MARGIN, TRUTH = range(-5, 0)  # PRESENCE is a rough probability from the first score alone
