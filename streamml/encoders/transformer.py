"""A sentence encoder, run by onnxruntime."""

import os
from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Lock

import numpy as np
import onnxruntime
from tokenizers import Tokenizer, Truncation

from streamml.data.vectors import pack
from streamml.encoders.files import EncoderFiles

MOST_TOKENS = 128  # the opening says what a text is about, and the cost grows faster than the length
_MOST_CHARACTERS = 16 * MOST_TOKENS
_REMEMBERED = 8192  # texts, so that one which is tagged and soon learned is encoded once
_MOST_THREADS = 8
_POOLED = "sentence_embedding"


class TransformerEncoder:
    """Each text runs alone and on one thread, since padding, a shared scale or split sums would change its vector."""

    def __init__(self, files: EncoderFiles) -> None:
        tokenizer = Tokenizer.from_file(str(files.tokenizer))
        tokenizer.padding, tokenizer.truncation = None, Truncation(MOST_TOKENS)
        self._tokenizer = tokenizer.compile()
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self._network = onnxruntime.InferenceSession(files.weights, options, providers=["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._network.get_inputs()]
        outputs = [output.name for output in self._network.get_outputs()]
        self._output = _POOLED if _POOLED in outputs else outputs[0]
        self._pools_first_token = files.pools_first_token
        self._recent: OrderedDict[str, bytes] = OrderedDict()
        self._lock = Lock()
        self._threads = ThreadPoolExecutor(thread_count(), "encoder")
        self.width = len(self._embed("text"))

    def encode(self, texts: Sequence[str]) -> list[bytes]:
        openings = [text[:_MOST_CHARACTERS] for text in texts]
        with self._lock:
            vectors = {opening: self._recent.get(opening) for opening in openings}
        new = [opening for opening, vector in vectors.items() if vector is None]
        made = dict(zip(new, (self._threads.map if len(new) > 1 else map)(self._encode_one, new), strict=True))
        with self._lock:
            self._recent.update(made)
            while len(self._recent) > _REMEMBERED:
                self._recent.popitem(last=False)
        return [vectors[opening] or made.get(opening, b"") for opening in openings]

    def _encode_one(self, text: str) -> bytes:
        numbers = self._embed(text) if text.strip() else np.empty(0)
        return pack(numbers) if np.isfinite(numbers).all() else b""

    def _embed(self, text: str) -> np.ndarray:
        ids = np.array([self._tokenizer.encode(text.encode(errors="replace").decode()).ids], np.int64)
        if not ids.size:
            return np.empty(0)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._network.run([self._output], {name: given[name] for name in self._inputs if name in given})[0][0]
        if states.ndim == 1:
            return states
        return states[0] if self._pools_first_token else states.mean(axis=0)


def thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_THREADS)
