"""An open data set: what is common to all formats."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from streamml.data.batch import Batch, Partial
from streamml.readers import long_form
from streamml.readers.formats import reader_for
from streamml.readers.reader import BadRow, Block, FormatReader, ReadOptions, Rows
from streamml.readers.source import open_source
from streamml.settings.groups import FileSettings
from streamml.wire.documents import EMPTY
from streamml.wire.usage import Usage, content_of

log = logging.getLogger(__name__)

_ONLY_EMPTY_SETS = "has no label to learn: each row that is labelled has an empty set, which says that none applies"


class Dataset:
    """A file's rows, which can be read once."""

    def __init__(self, reader: FormatReader) -> None:
        self._reader = reader
        self.description = reader.description  # the format and the columns chosen, on one line
        self.declared_labels = reader.declared_labels
        self.usage = reader.usage
        self.size = reader.source.size  # in bytes as stored; None for a pipe
        self.skipped = 0  # empty and bad rows so far

    @property
    def position(self) -> int:
        """How many of `size` bytes have been read."""
        return self._reader.source.position

    def blocks(self) -> Iterator[Block]:
        """Yield the rows in order, in blocks that are never empty. A bad row raises after the rows before it."""
        source, options = self._reader.source, self._reader.options
        number = 1
        has_labels, unlabelled = False, 0
        for item in self._read():
            if isinstance(item, BadRow):
                self._reject(item)
                number += 1
                continue
            batch, ids = item
            self._note_content(batch)
            if None in ids:
                ids = [row if own is None else own for row, own in enumerate(ids, number)]
            number += len(batch)
            has_labels = has_labels or any(any(t) if isinstance(t, Partial) else t for t in batch.truths)
            unlabelled += batch.truths.count(None)
            yield Block(batch, ids)
        if self.skipped:
            log.warning("%s: skipped %d of %d rows", source.name, self.skipped, number - 1)
        if self.skipped == number - 1 and (self.skipped or options.labelled):
            raise source.error("has no rows" + " that can be used" * bool(self.skipped))
        if options.labelled and not has_labels:
            all_empty = unlabelled < number - 1 - self.skipped
            raise source.error(_ONLY_EMPTY_SETS if all_empty else self._reader.no_labels)
        if options.labelled and unlabelled:
            hint = "; if a blank cell means that none applies, pass --empty-labels none"
            message = "%s: %d of %d rows have no labels, and are not learned" + hint * (
                not options.settings.empty_labels
            )
            log.info(message, source.name, unlabelled, number - 1)

    def _read(self) -> Rows:
        reader, options = self._reader, self._reader.options
        if options.settings.long_form:
            yield from long_form.gather(reader.read())
            return
        in_doubt = options.settings.long_form is None and reader.labels_are_cells and not options.label_names
        for item in reader.read():
            if in_doubt and isinstance(item, Block):
                if long_form.looks_long(item):
                    raise reader.source.error(long_form.COMPLAINT)
                in_doubt = False
            yield item

    def _note_content(self, batch: Batch) -> None:
        """Refuse a file whose first rows are of no kind that the model has learned from."""
        content, learned = content_of(batch), self._reader.options.trained.content
        if content and learned and not self.usage.content and set(content).isdisjoint(learned):
            raise self._reader.source.error(
                f"holds {' and '.join(content)}, but the model learned from {' and '.join(learned)}"
            )
        self.usage.content += [kind for kind in content if kind not in self.usage.content]

    def _reject(self, row: BadRow) -> None:
        if not (self._reader.settings.skip_bad_rows or row.reason.startswith(EMPTY)):
            raise self._reader.source.error(f"{row.reason} (--skip-bad-rows goes on without it)", row.line)
        self.skipped += 1
        log.warning("skipped %s", self._reader.source.error(row.reason, row.line))


@contextmanager
def open_dataset(
    path: str | os.PathLike[str],
    settings: FileSettings | None = None,
    *,
    labelled: bool = True,
    like: Dataset | None = None,
    label_names: Sequence[str] = (),
    trained: Usage | None = None,
) -> Iterator[Dataset]:
    """Open a file in any format, or standard input for `-`. Every mistake in it raises `UserError`.

    Parameters
    ----------
    labelled
        Whether a file without labels is a mistake.
    like
        The training file, open or closed, whose choices also hold for this one.
    label_names
        The labels of the model that will tag this file. They tell 0/1 label columns from 0/1 features.
    trained
        What that model's training file used, which this one is to use as well.
    """
    settings = settings or FileSettings()
    with open_source(path, settings.encoding) as source:
        reader, trained = (like._reader, like.usage) if like else (None, trained or Usage())
        yield Dataset(reader_for(source, ReadOptions(settings, labelled, reader, label_names, trained)))
