"""The weights that the shared decision starts from, so that it is useful before it has learned any of its own.

They come from `python -m benchmarks.priors`, which fits them on the first examples of six public streams together.
"""

import numpy as np

from streamml.stages.decisions.shared import layout as at

# Each input's weight for a row without an embedding, and for one with.
PRIORS = {
    "NAMED": (1.7, 1.02),
    "NAME_TRUST": (0.58, 0.28),
    "NAME_NOVELTY": (0.05, 0.5),
    "NAME_STRENGTH": (4.37, 1.32),
    "YOUNG": (0.12, 0.65),
    "YOUNG_FREQUENCY": (0.21, 1.61),
    "YOUNG_CHOICES": (-0.76, -0.75),
    "YOUNG_RIVAL_NAME": (-0.17, 0.03),
    "CONSTANT": (-1.1, -2.05),
    "OWN_PRESENCE": (0.05, 0.31),
    "CROWD_SHARE": (2.86, 2.38),
    "CROWD": (0.29, 0.36),
    "FREQUENCY": (1.26, 2.04),
    "NOVELTY": (-1.61, -0.08),
    "NOVEL_SCORE": (-0.29, -0.29),
    "CERTAINTY": (0.05, 0.16),
    "SCORES": (-0.79, -0.99),
    "RIVAL_SCORE": (-0.09, -0.05),
    "ESTIMATE": (0.0, 0.13),
    "NOVEL_ESTIMATE": (0.0, 1.52),
    "LIKE_EXAMPLES": (0.0, 1.53),
    "NOVEL_LIKE_EXAMPLES": (0.0, -1.18),
    "NAME_SHARE": (0.0, 0.61),
    "NOVEL_LIKE_NAME": (0.0, -0.42),
}


def prior_weights(columns: int) -> np.ndarray:
    """The weights for the inputs of a table with this many columns."""
    weights = np.zeros((2, columns))
    for name, both in PRIORS.items():
        weights[:, getattr(at, name)] = both
    return weights[:, : at.PRESENCE].copy()
