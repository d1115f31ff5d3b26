"""The order in which `train` and `evaluate --test` learn a file."""

import logging
from collections.abc import Callable, Iterable
from typing import TypeVar

from streamml.batch import Batch
from streamml.commands.inputs import Input
from streamml.errors import UserError
from streamml.evaluation.order import Shuffled, Watched

log = logging.getLogger(__name__)

Trained = TypeVar("Trained")


def learn_in_good_order(
    learn: Callable[[Iterable[Batch]], Trained], data: Input, shuffle: bool | None, seed: int
) -> Trained:
    """`learn` trains something new. Unless `shuffle` says which, it gets the file's order, if that is not sorted."""
    if shuffle is None:
        trained = learn(watched := Watched(data))
        if not watched.is_sorted:
            return trained
        if not data.is_readable_again:
            raise UserError(f"{data.name} is sorted by label, which spoils a model: pass --shuffle, or --no-shuffle")
        log.info("%s is sorted by label, so it is learned afresh, shuffled; --no-shuffle keeps its order", data.name)
        del trained  # two models need not fit in memory
    data.shuffled = shuffle is not False
    return learn(Shuffled(data, seed) if data.shuffled else data)
