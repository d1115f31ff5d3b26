"""Shortens a first run: while a model's first stages compile, a second process compiles its last into the cache."""

import atexit
import json
import os
import subprocess
import sys
from contextlib import suppress
from functools import partial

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


def use_second_core(recipe: Recipe) -> None:
    """Start the second process if, and when, this one finds that it has to compile."""
    progress.on_start = partial(_start, recipe)


def _start(recipe: Recipe) -> None:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    stages = Recipe(recipe.rankers, recipe.decision).as_dict()
    with suppress(OSError):  # whatever becomes of it, this process compiles what it does not find
        cache.folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        if cores > 1 and os.access(cache.folder(), os.W_OK):
            command, nowhere = [sys.executable, "-Pm", __name__, json.dumps(stages)], subprocess.DEVNULL
            atexit.register(_stop, subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere))


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    process.wait()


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
