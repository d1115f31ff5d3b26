"""Runs a module as `python -m` would, and prints the CPU and wall seconds that it took once it had started.

A start costs more than a short stream does, and varies by more. So the clocks begin after the imports, and stop while
compiled kernels are loaded. All else counts, such as the first touch of the model's memory.
"""

import runpy
import sys
import time
from importlib import import_module
from typing import Any

import numpy as np


def clocks() -> np.ndarray:
    return np.array([time.process_time(), time.perf_counter()])


def leave_out_start(command: str, left_out: np.ndarray) -> None:
    from streamml.kernels.compiler import Kernel
    from streamml.recipe import Recipe

    def load(*arguments: Any, original: Any = Kernel.compile) -> Any:
        before = clocks()
        compiled = original(*arguments)
        left_out[:] += clocks() - before
        return compiled

    Kernel.compile = load
    import_module(f"streamml.cli.commands.{command}")
    Recipe.named()  # imports the stages


if __name__ == "__main__":
    del sys.argv[0]
    import_module(module := sys.argv[0])
    left_out = np.zeros(2)
    if module == "streamml":
        leave_out_start(sys.argv[1], left_out)
    left_out += clocks()
    try:
        runpy.run_module(module, run_name="__main__")
    finally:
        print("\n", *(clocks() - left_out))
