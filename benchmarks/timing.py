"""What a call or a process costs."""

import gc
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from subprocess import PIPE, STDOUT
from typing import NamedTuple

STREAMML = ("-m", "streamml")


class Cost(NamedTuple):
    cpu: float  # seconds, over all threads
    wall: float
    megabytes: float = 0  # at the peak; known only for a process


Job = Callable[[], Cost]


def call_cost(work: Callable[[], object]) -> Cost:
    gc.collect()
    gc.freeze()  # so that nobody pays for collecting among the benchmark's own rows
    cpu, wall = time.process_time(), time.perf_counter()
    work()
    cost = Cost(time.process_time() - cpu, time.perf_counter() - wall)
    gc.unfreeze()
    return cost


def environment(**extra: str) -> dict[str, str]:
    """A child's variables, without any that would change the product's settings."""
    return {name: value for name, value in os.environ.items() if not name.startswith("STREAMML_")} | extra


def run_python(*arguments: object, **variables: str) -> tuple[Cost, str]:
    """Run Python to its end. Gives what that cost, and what it printed."""
    command = [sys.executable, *map(str, arguments)]
    meter = [sys.executable, "-I", "-S", str(Path(__file__).with_name("meter.py"))]
    done = subprocess.run([*meter, *command], stdout=PIPE, stderr=STDOUT, text=True, env=environment(**variables))
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stdout[-2000:]}")
    output, _, figures = done.stdout.rstrip().rpartition("\n")
    return Cost(*map(float, figures.split())), output


def run_started(module: str, *arguments: object) -> Cost:
    """What `python -m` costs in a new process, without its imports and the loading of kernels."""
    whole, output = run_python("-P", Path(__file__).with_name("started.py"), module, *arguments)
    cpu, wall = map(float, output.split()[-2:])
    return Cost(cpu, wall, whole.megabytes)


def alternate(jobs: Mapping[str, Job], runs: int) -> dict[str, Cost]:
    """Run the jobs in turn, `runs` times over, and keep each one's lowest figures: noise only ever adds."""
    rounds = [[job() for job in jobs.values()] for _ in range(runs)]
    costs = zip(*rounds, strict=True)
    return {name: Cost(*map(min, zip(*own, strict=True))) for name, own in zip(jobs, costs, strict=True)}


def less(whole: Cost, start_up: Cost) -> Cost:
    return Cost(whole.cpu - start_up.cpu, whole.wall - start_up.wall, whole.megabytes)
