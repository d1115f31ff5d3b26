"""Shortens a first run: while a model's first stages compile, a second process compiles its last into the cache."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from subprocess import DEVNULL, Popen

import numpy as np

from streamml.kernels import cache
from streamml.kernels.compiler import progress
from streamml.kernels.simd import LANES, aligned
from streamml.model.pipeline import Pipeline
from streamml.recipe import Recipe
from streamml.stages.calibration import Listing
from streamml.stages.contract import Chunk
from streamml.stages.feedback import Answer
from streamml.taxonomy import Taxonomy


@contextmanager
def second_core(recipe: Recipe) -> Iterator[None]:
    """Start the second process if this one has to compile inside the block, and end it with the block."""
    with ExitStack() as ending:
        progress.on_start = partial(_start, recipe, ending)
        try:
            yield
        finally:
            progress.on_start = None


def _start(recipe: Recipe, ending: ExitStack) -> None:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    stages = Recipe(recipe.rankers, recipe.decision).as_dict()
    with suppress(OSError):  # whatever becomes of it, this process compiles what it does not find
        cache.folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        if cores > 1 and os.access(cache.folder(), os.W_OK):
            command = [sys.executable, "-Pm", __name__, json.dumps(stages)]
            process = ending.enter_context(Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL))
            ending.callback(process.kill)


def compile_last_stages(recipe: Recipe) -> None:
    """Call them on a chunk without rows, which needs nothing from the stages before."""
    pipeline = Pipeline(recipe, Taxonomy())
    offsets, floats = np.zeros(1, np.int64), np.empty(0, np.float32)
    entries = offsets, np.empty(0, np.uint32), floats, floats
    targets = np.empty(0, np.uint8), offsets, np.empty(0, np.int32), np.zeros(1, np.int32)
    chunk = Chunk(*entries, *targets, np.empty(0, bool))
    answer = Answer(aligned(pipeline.channels, 0, LANES), aligned(0, LANES), Listing.with_room(0, LANES))
    pipeline.decision.decide(chunk, answer.scores, answer.margins)
    pipeline.calibrator.list_labels(chunk, answer.margins, answer.listing)
    pipeline.feedback.watch(chunk, answer)
    for ranker in reversed(pipeline.rankers):
        ranker.rank(chunk, answer.scores)


if __name__ == "__main__":
    compile_last_stages(Recipe.from_dict(json.loads(sys.argv[1])))
