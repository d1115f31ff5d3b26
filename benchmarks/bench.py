"""What every section of one run shares."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from benchmarks.data import Stream, load_stream
from benchmarks.scoring import Score


@dataclass(frozen=True)
class Bench:
    stream_names: Sequence[str]
    runs: int
    scratch: Path  # removed at the end
    cache: Path  # kept

    def streams(self) -> Iterator[Stream]:
        return map(load_stream, self.stream_names)

    def remembered(self, trial: str, rows: bytes, measure: Callable[[], Score]) -> Score:
        """A peer's score, which depends only on its version and settings (named in `trial`) and on the rows."""
        path = self.cache / f"{xxh3_128_hexdigest(trial.encode() + rows)}.json"
        if not path.exists():
            print(f"Trying {trial}", file=sys.stderr)
            figures = json.dumps(measure())
            self.cache.mkdir(parents=True, exist_ok=True)
            path.write_text(figures)
        return Score(*json.loads(path.read_text()))
