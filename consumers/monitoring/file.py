"""Keeps the live figures in a file of their own, since checkpoints are rare and none can be made in an outage."""

import logging
import threading
import time
from pathlib import Path
from typing import Any

from consumers.monitoring.monitor import Monitor
from streamml.model.atomic_write import replacing

log = logging.getLogger(__name__)

_SAVE_SECONDS = 1.0
_SAVE_SHARE = 0.005  # of the time, at most: figures for thousands of labels are saved less often


class StoredMonitor(Monitor):
    """Saves itself about once a second, before each report, and when it is closed. So no figure shown is ever lost."""

    def __init__(self, folder: Path, *, auditing: bool = False) -> None:
        path = folder / "figures.json"
        try:
            super().__init__(path.read_bytes() if path.exists() else b"", auditing=auditing)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            log.error("%s cannot be read, so the live figures go on from the checkpoint's: %r", path, error)
            super().__init__(auditing=auditing)
        self._path, self._saved_changes, self._failing = path, 0, False
        self._saving, self._closed = threading.Lock(), threading.Event()
        self._saver = threading.Thread(target=self._keep_saving, name="figures", daemon=True)
        self._saver.start()

    def report(self) -> dict[str, Any]:
        report = super().report()
        self._save()
        return report

    def close(self) -> None:
        self._closed.set()
        self._saver.join()
        self._save()

    def _keep_saving(self) -> None:
        cost = 0.0
        while not self._closed.wait(max(_SAVE_SECONDS, cost / _SAVE_SHARE)):
            began = time.thread_time()
            self._save()
            cost = time.thread_time() - began

    def _save(self) -> None:
        with self._saving:
            if (changes := self.changes) == self._saved_changes:
                return
            content = self.as_json()
            try:
                self._path.touch(0o600)  # it names labels, and its replacement takes this mode
                with replacing(self._path) as file:
                    file.write(content)
            except OSError as error:  # figures are no reason to stop tagging
                if not self._failing:
                    log.error("The live figures cannot be saved in %s: %s", self._path, error.strerror)
                self._failing = True
            else:
                self._saved_changes, self._failing = changes, False
