"""What a process needs before and beside its work: start-up time and memory."""

from collections.abc import Iterator
from tempfile import mkdtemp

from benchmarks.bench import Bench
from benchmarks.data import load_stream
from benchmarks.ours import BUDGET_MB, evaluate_job
from benchmarks.tables import Table, verdict
from benchmarks.timing import STREAMML, Cost, alternate, run_python
from benchmarks.vowpal import FASTEST, vowpal_on

FIRST_EVALUATE, FIRST_DEMO = 8, 20  # seconds, with an empty kernel cache: a third of what 0.1.0 took


def memory(bench: Bench) -> Iterator[Table]:
    """The memory budget covers the model. The process also holds Python, NumPy and Numba's compiler, which a ten-row
    run shows.
    """
    table = Table(
        "Peak memory of the whole process, in MB",
        ("stream", "`streamml evaluate`", "VW", "above a ten-row run", "budget", ""),
    )
    for stream in bench.streams():
        peer = vowpal_on(bench, stream)
        empty, ours = (evaluate_job(bench, rows)().megabytes for rows in (stream[:10], stream))
        theirs = peer.job(peer.best())().megabytes
        sizes = (f"{size:,.0f}" for size in (ours, theirs, ours - empty, BUDGET_MB))
        table.add(stream.name, *sizes, verdict(ours - empty <= BUDGET_MB, peer_wins=ours > theirs))
    yield table


def _seconds(cost: Cost) -> tuple[str, str]:
    return f"{cost.wall:.2f}", f"{cost.cpu:.2f}"


def start_up(bench: Bench) -> Iterator[Table]:
    table = Table("Start-up, in seconds by the clock", ("command", "streamml", "its CPU time", "VW", "under", ""))
    rows = load_stream("reuters")[:10]
    jobs = {"help": lambda: run_python(*STREAMML, "--help")[0], "evaluate": evaluate_job(bench, rows)}
    usage, few = alternate(jobs, bench.runs).values()
    theirs = vowpal_on(bench, rows).start_up(FASTEST).wall
    table.add("`--help`", *_seconds(usage), "", 0.3, verdict(usage.wall < 0.3))
    outcome = verdict(few.wall < 2, peer_wins=few.wall > theirs)
    table.add("a ten-row `evaluate`", *_seconds(few), f"{theirs:.2f}", 2, outcome)
    path, empty = rows.write(bench.scratch / "first.jsonl"), mkdtemp(dir=bench.scratch)
    first, output = run_python(*STREAMML, "evaluate", path, NUMBA_CACHE_DIR=empty)
    met = first.wall < FIRST_EVALUATE and "compiling" in output.lower()
    table.add("the first, which compiles", *_seconds(first), "", f"{FIRST_EVALUATE}, announced", verdict(met))
    demo, output = run_python(*STREAMML, "demo", path, NUMBA_CACHE_DIR=mkdtemp(dir=bench.scratch))
    met = demo.wall < FIRST_DEMO and "compiling" in output.lower()
    table.add("the first ten-row `demo`, to its end", *_seconds(demo), "", f"{FIRST_DEMO}, announced", verdict(met))
    yield table
