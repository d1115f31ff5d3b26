"""What TCRS and LORM share: least squares whose inputs are a constant and every ranker's score for every label."""

from dataclasses import dataclass

import numpy as np

from streamml.errors import CapacityError
from streamml.kernels.jit import direct, kernel
from streamml.kernels.simd import LANES, dot
from streamml.stages.contract import WHOLE_SET, Arrays, Chunk, Context, Decision, DecisionState
from streamml.stages.decisions.factored import Regression, factorise, forget, update
from streamml.stages.decisions.threshold import best_threshold

_MOST_SCORES = 4096  # here one example already takes milliseconds, and the cost grows with the square


@dataclass(frozen=True)
class RelevanceSpaceDecision(Decision):
    """The settings of TCRS and LORM."""

    memory: int | None = 20_000
    ridge: float = 1.0

    def __post_init__(self) -> None:
        self.check_range("ridge", 1e-6, 10**6)
        if self.memory is not None:
            self.check_range("memory", 1, 10**12)


def _factor_covariance(arrays: Arrays) -> Arrays:
    """Revision 1 kept the covariance whole."""
    factor, variances = factorise(arrays["covariance"])
    return {"factor": factor, "variances": variances, "weights": arrays["weights"], "progress": arrays["progress"]}


class RelevanceSpaceState(DecisionState):
    """A regression with one output for each label if `per_label`, or else a single one, the threshold."""

    migrations = (_factor_covariance,)

    def __init__(self, settings: RelevanceSpaceDecision, context: Context, *, per_label: bool) -> None:
        self._settings, self._context, self._per_label = settings, context, per_label
        self._progress = np.zeros(2, np.int64)  # examples learned, and the labels known at the last of them
        self._start(*self._shape(0))

    def check_room(self, labels: int) -> None:
        inputs, outputs = self._shape(labels)
        if inputs - 1 > _MOST_SCORES:
            reason = f"its cost grows with their square, so it takes at most {_MOST_SCORES // self._context.channels:,}"
        elif 4 * (inputs + LANES) * (inputs + outputs) > self._context.budget:
            reason = f"they need more than its {self._context.budget / 2**20:.3g} MB of the memory budget"
        else:
            return
        raise CapacityError(f"{self._settings.name} cannot hold {labels:,} labels: {reason}; use --decision shared")

    def decide(self, chunk: Chunk, scores: np.ndarray, margins: np.ndarray) -> None:
        inputs, outputs = self._shape(int(chunk.known[-1]))
        if inputs > len(self._fit.factor):
            self._resize(inputs, outputs, self.arrays())
        memory, ridge = float(self._settings.memory or 0), float(self._settings.ridge)
        _decide(chunk, scores, margins, self._fit, self._progress, self._errors, self._per_label, memory, ridge)

    def arrays(self) -> Arrays:
        inputs, outputs = self._shape(int(self._progress[1]))
        return {
            "factor": self._fit.factor[:inputs, :inputs],
            "variances": self._fit.variances[:inputs],
            "weights": self._fit.weights[:outputs, :inputs],
            "progress": self._progress,
        }

    def restore(self, arrays: Arrays) -> None:
        self._progress[:] = arrays["progress"]
        self._resize(*self._shape(int(self._progress[1])), arrays)

    def _shape(self, labels: int) -> tuple[int, int]:
        return 1 + labels * self._context.channels, labels if self._per_label else 1

    def _start(self, inputs: int, outputs: int) -> None:
        self._fit, self._errors = Regression.start(inputs, outputs, self._settings.ridge), np.empty(outputs)

    def _resize(self, inputs: int, outputs: int, learned: Arrays) -> None:
        self._start(inputs, outputs)  # no spare capacity: a copy costs about as much as learning one example
        super().restore(learned)


@direct
@kernel
def _decide(
    chunk: Chunk,
    scores: np.ndarray,
    margins: np.ndarray,
    fit: Regression,
    progress: np.ndarray,
    scratch: np.ndarray,
    per_label: bool,
    memory: float,
    ridge: float,
) -> None:
    channels = len(scores)
    for row in range(len(chunk.label_kinds)):
        known = chunk.known[row + 1]
        x, errors = fit.x[: 1 + known * channels], scratch[: known if per_label else 1]
        x[0] = 1.0
        for channel in range(channels):
            for label in range(known):
                x[1 + label * channels + channel] = scores[channel, row, label]

        # The sums leave out labels that this row brings, so its margins do not depend on them even by rounding.
        seen = x[: 1 + chunk.known[row] * channels]
        for output in range(len(errors)):
            errors[output] = -dot(seen, fit.weights[output])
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
        update(fit, len(x), errors, 1.0)
        if memory:
            forget(fit, len(x), errors, progress[0], memory, ridge)
        progress[0] += 1
        progress[1] = known
