"""The contract between a model and its stages.

A stage comes in two halves: frozen settings, which users pass, and the state that `start` makes from them. A state
takes a chunk of rows in one kernel call and, row by row, first scores and then learns where the row is flagged. So
where chunks are cut never matters, and a row that is only scored changes nothing.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from streamml.errors import UserError
from streamml.stages import registry

Objective = Literal["f1", "hamming"]
Arrays = Mapping[str, np.ndarray]

# What a row teaches.
NOTHING, WHOLE_SET, PARTIAL = 0, 1, 2

NO_VECTORS = np.empty((0, 0), np.int8)  # in a model that takes none


class Chunk(NamedTuple):
    """Consecutive rows as kernels see them. Arrays may be longer than the offsets reach, and are contiguous."""

    starts: np.ndarray  # int64[rows + 1]: row r owns entries starts[r]:starts[r + 1] of the next three
    keys: np.ndarray  # uint32: well-mixed feature hashes, never 0, distinct within a row, in no order
    values: np.ndarray  # float32: weighted and scaled for linear models; drifts as statistics are learned
    raw: np.ndarray  # float32: the number as given, or a word's count; 0 for derived features such as word pairs
    label_kinds: np.ndarray  # uint8[rows]: NOTHING, WHOLE_SET or PARTIAL
    label_starts: np.ndarray  # int64[rows + 1]: row r owns labels[label_starts[r]:label_starts[r + 1]]
    labels: np.ndarray  # int32: distinct ids of relevant labels; in a PARTIAL row, ~id marks an irrelevant one
    known: np.ndarray  # int32[rows + 1]: row r is scored on labels 0:known[r], and learned on 0:known[r + 1]
    has_text: np.ndarray  # bool[rows]
    vectors: np.ndarray = NO_VECTORS  # int8[rows, width]: embeddings, zeros for a row without one
    fair: bool = True  # whether the rows are a fair test of accuracy; a replayed row, for one, is not


@dataclass(frozen=True)
class Context:
    """What a stage is told when it starts."""

    budget: int  # bytes that this stage may ever hold
    seed: int
    objective: Objective
    channels: int  # score planes from all rankers together
    meaning: bool = False  # whether the last of them are those of the ranker for embeddings


class State(ABC):
    """What a stage has learned."""

    # Step n turns the arrays of revision n into those of revision n + 1. Any change to what a stage stores or to how
    # it learns adds a step, which is `dict` if the arrays stay as they are.
    migrations: ClassVar[Sequence[Callable[[Arrays], Arrays]]] = ()

    @property
    def revision(self) -> int:
        return len(self.migrations) + 1

    def check_room(self, labels: int) -> None:  # noqa: B027
        """Raise `CapacityError`, changing nothing, if this many labels cannot fit."""

    def add_weights(self, chunk: Chunk, labels: np.ndarray, weights: np.ndarray) -> bool:
        """For explanations, a linear stage adds its weights for the chunk that it has just scored, and returns True.

        `labels` is int32[rows, slots], with -1 in a slot that a row leaves empty. `weights` is float32[slots, entries].
        """
        return False

    @abstractmethod
    def arrays(self) -> Arrays:
        """The learned state, as views where possible, without spare capacity or anything else that chunking moves."""

    def restore(self, arrays: Arrays) -> None:
        """Copy what `arrays` returned into a state that has just started. Override it if the arrays can grow."""
        for name, array in self.arrays().items():
            array[...] = arrays[name]


class RankerState(State):
    needs_replays = True  # whether it favours what it learned last, so that past rows must follow a burst
    needs_zeros = True  # or else it is given its planes as it left them, which pays when labels are very many

    @abstractmethod
    def rank(self, chunk: Chunk, scores: np.ndarray) -> None:
        """Fill `scores`, zeroed float32[channels, rows, width >= known[-1]], and learn."""

    def rank_again(self, chunk: Chunk, scores: np.ndarray) -> None:
        """Score rows that were learned earlier, to refit a decision. Their label kinds are all NOTHING."""
        self.rank(chunk, scores)


class DecisionState(State):
    odds_at_cut: float | None = None  # if its margins are log odds, those at a margin of zero

    def add_labels(self, names: Sequence[str], descriptions: Sequence[str] | None = None) -> None:
        """Learn the names of the next labels, also before `restore`. A taxonomy comes first, with descriptions."""

    @abstractmethod
    def decide(self, chunk: Chunk, scores: np.ndarray, margins: np.ndarray) -> None:
        """Fill `margins[r, :known[r]]` (float32, as wide as `scores`), positive for the chosen labels, and learn."""


class Stage(ABC):
    """A stage's settings. Subclasses are frozen dataclasses of JSON values, and one with a `name` is registered."""

    kind: ClassVar[registry.Kind]
    name: ClassVar[str]
    share: ClassVar[float]  # of the memory budget, beside the other stages' shares

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "name" in vars(cls):
            registry.register(cls.kind, cls)

    @abstractmethod
    def start(self, context: Context) -> State: ...

    def check_range(self, setting: str, low: float, high: float) -> None:
        """Refuse a setting outside its range, which holds only whole numbers if `low` is an int."""
        value, whole = getattr(self, setting), isinstance(low, int)
        if not isinstance(value, int if whole else int | float) or not low <= value <= high:
            kind = "a whole number" if whole else "a number"
            raise UserError(f"{self.name}: {setting} must be {kind} from {low:,} to {high:,}, not {value!r}")


class Ranker(Stage):
    """Settings of a stage that scores every label."""

    kind: ClassVar[registry.Kind] = "ranker"
    channels: ClassVar[int] = 1  # scores that it gives each label
    share: ClassVar[float] = 1.0

    @abstractmethod
    def start(self, context: Context) -> RankerState: ...


class Decision(Stage):
    """Settings of a stage that turns scores into a label set."""

    kind: ClassVar[registry.Kind] = "decision"
    share: ClassVar[float] = 0.5

    @abstractmethod
    def start(self, context: Context) -> DecisionState: ...
