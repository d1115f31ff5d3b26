"""What the commands read: a file of documents, with a progress bar, and a saved model."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tqdm import tqdm

from streamml.batch import Batch
from streamml.commands.settings import TrainingSettings
from streamml.errors import UserError
from streamml.logs import printable
from streamml.readers import Block, Dataset, open_dataset
from streamml.settings import FileSettings

CHECKPOINT = "checkpoint.model"
STDIN = Path("-")

log = logging.getLogger(__name__)


class Input:
    """An open file. Iterating gives its batches, and iterating again reads it again."""

    def __init__(self, path: Path, settings: FileSettings, dataset: Dataset) -> None:
        self.name = "standard input" if path == STDIN else str(path)
        self.dataset = dataset
        self.waiting_ids: deque[Any] | None = None  # when set, it collects the id of every row that is read
        self._path, self._settings = path, settings
        self._readings = 0

    def __iter__(self) -> Iterator[Batch]:
        for block in self.blocks():
            if self.waiting_ids is not None:
                self.waiting_ids.extend(block.ids)
            yield block.batch

    def blocks(self, *, progress: bool = True) -> Iterator[Block]:
        self._readings += 1
        if self._readings == 1:
            yield from _with_progress(self.dataset, self._path.name, progress)
            return
        with open_dataset(self._path, self._settings, like=self.dataset) as again:
            yield from _with_progress(again, f"{self._path.name}, pass {self._readings}", progress)

    def check_readable_again(self, training: TrainingSettings) -> None:
        if (training.passes > 1 or training.refit) and (self._path == STDIN or self.dataset.size is None):
            raise UserError(f"--passes and --refit read the rows again, so save {self.name} to a file first")


@contextmanager
def open_input(
    path: Path,
    settings: FileSettings,
    *,
    labelled: bool = True,
    like: Input | None = None,
    label_names: Sequence[str] = (),
) -> Iterator[Input]:
    """Open a file and log how it will be read."""
    training = like.dataset if like else None
    with open_dataset(path, settings, labelled=labelled, like=training, label_names=label_names) as dataset:
        opened = Input(path, settings, dataset)
        log.info("reading %s as %s", opened.name, dataset.description)
        yield opened


def model_file(path: Path) -> Path:
    """A model file's own path, or the newest checkpoint in a service's state folder."""
    if not path.is_dir():
        return path
    if not (path / CHECKPOINT).exists():
        raise UserError(f"{path} holds no {CHECKPOINT}: it is not a state folder, or its service has not saved yet")
    return path / CHECKPOINT


def _with_progress(dataset: Dataset, title: str, wanted: bool) -> Iterator[Block]:
    """The bar is drawn only on a terminal."""
    style: dict[str, Any] = {"unit": "B", "unit_scale": True, "leave": False, "disable": None if wanted else True}
    with tqdm(desc=printable(title), total=dataset.size, **style) as bar:
        rows = 0
        for block in dataset.blocks():
            yield block
            rows += len(block.batch)
            bar.set_postfix_str(f"{rows:,} rows", refresh=False)
            bar.update(dataset.position - bar.n)
