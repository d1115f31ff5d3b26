"""What TCRS and LORM share: least squares whose inputs are a constant and every ranker's score for every label."""

from dataclasses import dataclass

import numpy as np

from streamml.errors import CapacityError
from streamml.kernels.jit import direct, kernel
from streamml.stages.contract import WHOLE_SET, Arrays, Chunk, Context, Decision, DecisionState
from streamml.stages.decisions import rls
from streamml.stages.decisions.threshold import best_threshold

_MOST_SCORES = 4096  # here one example already takes about ten milliseconds, and the cost grows with the square


@dataclass(frozen=True)
class RelevanceSpaceDecision(Decision):
    """The settings of TCRS and LORM."""

    memory: int | None = 20_000
    ridge: float = 1.0

    def __post_init__(self) -> None:
        self.check_range("ridge", 1e-6, 10**6)
        if self.memory is not None:
            self.check_range("memory", 1, 10**12)


class RelevanceSpaceState(DecisionState):
    """A regression with one output for each label if `per_label`, or else a single one, the threshold."""

    def __init__(self, settings: RelevanceSpaceDecision, context: Context, *, per_label: bool) -> None:
        self._settings, self._context, self._per_label = settings, context, per_label
        self._progress = np.zeros(2, np.int64)  # examples learned, and the labels known at the last of them
        self._covariance, self._weights = rls.start(*self._shape(0), settings.ridge)
        self._scratch = np.zeros((3, 1))

    def check_room(self, labels: int) -> None:
        inputs, outputs = self._shape(labels)
        if inputs - 1 > _MOST_SCORES:
            reason = f"its cost grows with their square, so it takes at most {_MOST_SCORES // self._context.channels:,}"
        elif 8 * inputs * (inputs + outputs) > self._context.budget:
            reason = f"they need more than its {self._context.budget / 2**20:.3g} MB of the memory budget"
        else:
            return
        raise CapacityError(f"{self._settings.name} cannot hold {labels:,} labels: {reason}; use --decision shared")

    def decide(self, chunk: Chunk, scores: np.ndarray, margins: np.ndarray) -> None:
        inputs, outputs = self._shape(int(chunk.known[-1]))
        if inputs > len(self._covariance):
            self._resize(inputs, outputs, self.arrays())
        memory, ridge = float(self._settings.memory or 0), float(self._settings.ridge)
        state = self._covariance, self._weights, self._progress, self._scratch
        _decide(chunk, scores, margins, *state, self._per_label, memory, ridge)

    def arrays(self) -> Arrays:
        inputs, outputs = self._shape(int(self._progress[1]))
        return {
            "covariance": self._covariance[:inputs, :inputs],
            "weights": self._weights[:outputs, :inputs],
            "progress": self._progress,
        }

    def restore(self, arrays: Arrays) -> None:
        self._progress[:] = arrays["progress"]
        self._resize(*self._shape(int(self._progress[1])), arrays)

    def _shape(self, labels: int) -> tuple[int, int]:
        return 1 + labels * self._context.channels, labels if self._per_label else 1

    def _resize(self, inputs: int, outputs: int, learned: Arrays) -> None:
        # No spare capacity: a copy costs no more than learning one example.
        self._covariance, self._weights = rls.start(inputs, outputs, self._settings.ridge)
        old_outputs, old_inputs = learned["weights"].shape
        self._covariance[:old_inputs, :old_inputs] = learned["covariance"]
        self._weights[:old_outputs, :old_inputs] = learned["weights"]
        self._scratch = np.zeros((3, inputs))


@direct
@kernel
def _decide(
    chunk: Chunk,
    scores: np.ndarray,
    margins: np.ndarray,
    covariance: np.ndarray,
    weights: np.ndarray,
    progress: np.ndarray,
    scratch: np.ndarray,
    per_label: bool,
    memory: float,
    ridge: float,
) -> None:
    channels, gain = len(scores), scratch[0]
    for row in range(len(chunk.label_kinds)):
        known = chunk.known[row + 1]
        x, errors = scratch[1, : 1 + known * channels], scratch[2, : known if per_label else 1]
        x[0] = 1.0
        for channel in range(channels):
            for label in range(known):
                x[1 + label * channels + channel] = scores[channel, row, label]

        # The sums leave out labels that this row brings, so its margins do not depend on them even by rounding.
        seen = x[: 1 + chunk.known[row] * channels]
        for output in range(len(errors)):
            errors[output] = -rls.predict(weights, output, seen)
        for label in range(chunk.known[row]):
            margins[row, label] = -2 * errors[label] - 1 if per_label else scores[0, row, label] + errors[0]
        if chunk.label_kinds[row] != WHOLE_SET or not known:
            continue

        relevant = chunk.labels[chunk.label_starts[row] : chunk.label_starts[row + 1]]
        if per_label:
            for label in relevant:
                errors[label] += 1.0
        else:
            errors[0] += best_threshold(scores[0, row, :known], relevant)
        rls.update(covariance, weights, x, errors, 1.0, gain)
        if memory:
            rls.forget(covariance, weights, len(x), len(errors), progress[0], memory, ridge, gain)
        progress[0] += 1
        progress[1] = known
