"""The weights that the shared decision starts from, so that it is useful before it has learned any of its own.

They come from `python -m benchmarks.priors`, which fits them on the first examples of six public streams together.
"""

import numpy as np

from streamml.stages.decisions.shared import layout as at

# Each input's weight for a row without an embedding, and for one with.
PRIORS = {
    "NAMED": (1.82, 1.23),
    "NAME_TRUST": (0.56, 0.25),
    "NAME_NOVELTY": (-0.47, -0.34),
    "NAME_STRENGTH": (4.67, 1.72),
    "YOUNG": (-0.43, 0.18),
    "YOUNG_FREQUENCY": (-0.1, 1.1),
    "YOUNG_CHOICES": (-1.0, -0.83),
    "YOUNG_RIVAL_NAME": (-0.04, 0.19),
    "CONSTANT": (-1.19, -2.16),
    "OWN_PRESENCE": (0.03, 0.17),
    "CROWD_SHARE": (3.06, 2.7),
    "CROWD": (0.38, 0.46),
    "FREQUENCY": (1.22, 2.04),
    "NOVELTY": (-1.52, 0.32),
    "NOVEL_SCORE": (-0.34, -0.32),
    "CERTAINTY": (0.05, 0.15),
    "SCORES": (-0.78, -0.98),
    "RIVAL_SCORE": (-0.09, -0.05),
    "ESTIMATE": (0.0, 0.16),
    "NOVEL_ESTIMATE": (0.0, 1.37),
    "LIKE_EXAMPLES": (0.0, 1.53),
    "NOVEL_LIKE_EXAMPLES": (0.0, -1.07),
    "NAME_SHARE": (0.0, 0.85),
    "NOVEL_LIKE_NAME": (0.0, -0.56),
}


def prior_weights(columns: int) -> np.ndarray:
    """The weights for the inputs of a table with this many columns."""
    weights = np.zeros((2, columns))
    for name, both in PRIORS.items():
        weights[:, getattr(at, name)] = both
    return weights[:, : at.PRESENCE].copy()
