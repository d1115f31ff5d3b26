"""The shared decision's arrays, and what their rows and columns hold."""

from typing import NamedTuple

import numpy as np

from streamml.stages import drift


class Learned(NamedTuple):
    covariance: np.ndarray
    weights: np.ndarray
    totals: np.ndarray
    channels: np.ndarray
    histories: np.ndarray
    pairs: np.ndarray  # hashed


# The totals. HITS and CLAIMS give the running F1, and two states from `drift` come last.
EXAMPLES, LABELS, SET_SIZE, HITS, CLAIMS, RELEVANT, IRRELEVANT, SORTED, RUN = range(9)
ALARM = RUN + drift.RUN_SIZE
FIRST_TOTALS = np.array([0, 0, 1, 1, 4, 1, 1, 0, *[0] * (drift.RUN_SIZE + drift.SIZE)], np.float64)

# A channel's mean score on relevant and on irrelevant candidates, and its mean distance from halfway between them.
HIGH, LOW, SPREAD = range(3)
FIRST_CHANNEL = np.array([0.3, -0.7, 0.5])

# A label's history: its examples, when the first and the last came, and a count that fades.
COUNT, FIRST, LAST, LATELY = range(4)

# A pair of labels: what one adds to the other's log odds, and its sum of squared gradients.
WEIGHT, EVIDENCE = range(2)

# A candidate's row of the table. The RLS's inputs come first, with two for each channel from SCORES on.
CONSTANT, OWN_PRESENCE, CROWD_SHARE, CROWD = range(4)
FREQUENCY, NOVELTY, NOVEL_SCORE, LATELY_SEEN, JUST_SEEN, CERTAINTY, SCORES = range(4, 11)
PRESENCE, OFFSET, ODDS, MARGIN, TRUTH = range(-5, 0)  # PRESENCE is a rough probability from the first score alone
