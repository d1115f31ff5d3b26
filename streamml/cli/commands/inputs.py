"""What the commands read: a file of documents, with a progress bar, and a saved model."""

import logging
import shutil
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from streamml.cli.commands.settings import TrainingSettings
from streamml.data.batch import Batch
from streamml.errors import UserError
from streamml.evaluation.sortedness import Sortedness
from streamml.readers import Block, Dataset, Usage, open_dataset
from streamml.settings.groups import FileSettings
from streamml.settings.logs import printable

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
        self._sortedness = Sortedness()
        self._reading = ExitStack()

    def __iter__(self) -> Iterator[Batch]:
        for block in self.blocks():
            if self.waiting_ids is not None:
                self.waiting_ids.extend(block.ids)
            self._sortedness.add(block.batch.truths)
            yield block.batch

    def blocks(self, *, progress: bool = True) -> Iterator[Block]:
        """Read the file through. The bar is drawn only on a terminal."""
        self._readings += 1
        dataset, title = self.dataset, printable(self._path.name)
        with self._reading as stack:
            if self._readings > 1:
                dataset = stack.enter_context(open_dataset(self._path, self._settings, like=self.dataset))
                title += f", pass {self._readings}"
            bar = stack.enter_context(_bar(title, dataset.size, progress and sys.stderr.isatty()))
            if not bar.disable:
                stack.enter_context(logging_redirect_tqdm())
            for block in dataset.blocks():
                yield block
                bar.update(dataset.position - bar.n)

    def warn_if_sorted(self) -> bool:
        if self._sortedness.is_sorted:
            log.warning(
                "%s looks sorted by label, so each row gives the next away: shuffle it for true figures", self.name
            )
        return self._sortedness.is_sorted

    def close(self) -> None:
        """End a reading that an error cut short, so that the bar is gone before the error is shown."""
        self._reading.close()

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
    trained: Usage | None = None,
) -> Iterator[Input]:
    """Open a file and log how it will be read."""
    label_names = label_names if trained and trained.content else ()  # a taxonomy's say nothing about the file
    hints: dict[str, Any] = {"like": like and like.dataset, "label_names": label_names, "trained": trained}
    with (
        open_dataset(path, settings, labelled=labelled, **hints) as dataset,
        closing(Input(path, settings, dataset)) as opened,
    ):
        log.info("Reading %s as %s", opened.name, dataset.description)
        yield opened


def _bar(title: str, size: int | None, shown: bool) -> tqdm:
    width, height = shutil.get_terminal_size()  # tqdm alone draws nothing on a terminal that reports no size
    return tqdm(
        desc=title, total=size, unit="B", unit_scale=True, ncols=width - 1, nrows=height, leave=False, disable=not shown
    )


def model_file(path: Path) -> Path:
    """A model file's own path, or the newest checkpoint in a service's state folder."""
    if not path.is_dir():
        return path
    if not (path / CHECKPOINT).exists():
        raise UserError(f"{path} holds no {CHECKPOINT}: it is not a state folder, or its service has not saved yet")
    return path / CHECKPOINT
