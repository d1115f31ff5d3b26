"""Bringing what an earlier release stored up to date. Only data is migrated: no old learning rule is kept.

There are two chains of steps. `Snapshot.read` runs the file's, for the layout and for what moves between stages.
`Model.restore` then runs each stage's own, which is its state's `migrations`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from streamml.errors import ModelFileError
from streamml.stages.contract import Arrays, State

Header = dict[str, Any]


def _from_format_1(header: Header, arrays: dict[str, np.ndarray]) -> None:
    """Format 1 had no revisions, and one flat dictionary in place of the sections."""
    stages = {name.partition(".")[0] for name in arrays}
    header["model"]["revisions"] = dict.fromkeys(sorted(stages), 1)
    _move_sample(header, arrays)
    extra = header.pop("extra")
    owners = {
        "usage": ("fields", "numbers", "categories", "content"),
        "checkpoint": ("checkpoint", "charter", "cursors"),
        "live_accuracy": ("accuracy", "drifts", "drift_count"),
    }
    sections = {section: {key: extra[key] for key in keys if key in extra} for section, keys in owners.items()}
    header["sections"] = {section: content for section, content in sections.items() if content}


def _move_sample(header: Header, arrays: dict[str, np.ndarray]) -> None:
    """In format 1 the default ranker kept a sample of past rows. It starts the sample of the feedback stage."""
    for place, ranker in enumerate(header["model"]["recipe"]["rankers"]):
        if ranker["name"] == "arow":
            columns = (arrays[f"ranker{place}.{name}"] for name in ("keys", "values", "labels", "sizes"))
            rows = []
            for keys, values, labels, (features, size) in zip(*columns, strict=True):
                order = np.argsort(keys[:features])
                parts = (
                    np.array([features, size, 1, 0], np.int32),
                    keys[order],
                    values[order],
                    np.zeros(features, np.int32),
                    labels[:size],
                )
                rows += [np.concatenate([part.view(np.uint32) for part in parts])] if features else []
            starts = np.cumsum([0, *map(len, rows)])
            arrays["feedback.sample_places"] = np.array([len(rows), len(rows), 0, *starts])
            arrays["feedback.sample_words"] = np.concatenate([np.empty(0, np.uint32), *rows])
            header["model"]["revisions"]["feedback"] = 1


_FILE_STEPS: tuple[Callable[[Header, dict[str, np.ndarray]], None], ...] = (_from_format_1,)
VERSION = len(_FILE_STEPS) + 1


def migrate_file(version: int, header: Header, arrays: dict[str, np.ndarray]) -> None:
    for step in _FILE_STEPS[version - 1 :]:
        step(header, arrays)


def migrate_stage(name: str, state: State, revision: int, arrays: Arrays) -> Arrays:
    """A stage's stored arrays, as this revision of it holds them."""
    if revision > state.revision:
        raise ModelFileError(
            f"its {name} stage has revision {revision}, and this streamml reads up to {state.revision}"
        )
    for step in state.migrations[revision - 1 :]:
        arrays = step(arrays)
    return arrays
