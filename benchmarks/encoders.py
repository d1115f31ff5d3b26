"""What encoders, a large taxonomy and rules cost."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
from tokenizers import Tokenizer, Truncation

from benchmarks.bench import Bench
from benchmarks.data import Stream
from benchmarks.embedded import MINILM
from benchmarks.generated import Generator
from benchmarks.ours import batch_job
from benchmarks.tables import Table, microseconds, verdict
from benchmarks.timing import Cost, alternate, call_cost
from streamml import Tagger, encoders
from streamml.encoders.files import locate
from streamml.encoders.transformer import MOST_TOKENS, thread_count

MOST_STATIC, MOST_TRANSFORMER = 4, 1.15
TRANSFORMER_ROWS = 200
TAXONOMY_SIZES, TAXONOMY_ROWS, CHILDREN = (1000, 10_000), 10_000, 20


def _with_new_encoder(stream: Stream, encoder: str) -> Cost:
    """An encoder that has met no word and no text, with the time to load it left out."""
    encoders._load.cache_clear()
    tagger = Tagger(encoder=encoder)
    return call_cost(lambda: tagger.tag_many(stream.texts, stream.truths))


def _bare_network(stream: Stream) -> Cost:
    files, options = locate(MINILM), onnxruntime.SessionOptions()
    tokenizer, options.intra_op_num_threads = Tokenizer.from_file(str(files.tokenizer)), 1
    tokenizer.padding, tokenizer.truncation = None, Truncation(MOST_TOKENS)
    network, inputs = onnxruntime.InferenceSession(files.weights, options), []
    for encoding in tokenizer.compile().encode_batch([*stream.texts, *stream.labels]):
        ids = np.array([encoding.ids], np.int64)
        inputs.append({"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)})
    with ThreadPoolExecutor(thread_count()) as threads:
        return call_cost(lambda: list(threads.map(partial(network.run, None), inputs)))


def encoder_cost(bench: Bench) -> Iterator[Table]:
    """The batch call, tagging and learning. `static` runs on whole streams, and starts with no word in its cache.
    MiniLM runs on 200 rows, against onnxruntime alone on ready-made tokens and as many threads. Both sides also encode
    each label's name once, which in so few rows is up to a sixth of the work.
    """
    Tagger(encoder="static").tag_many(["warm up"], [["a"]])
    static = Table("`--encoder static`, in CPU µs a document", ("stream", "static", "default", "ratio", "at most", ""))
    network = Table("MiniLM, in CPU µs a document", ("stream", "streamml", "onnxruntime", "ratio", "at most", ""))
    for whole in bench.streams():
        few = whole[:TRANSFORMER_ROWS]
        for table, stream, encoder, peer, most in (
            (static, whole, "static", batch_job(whole), MOST_STATIC),
            (network, few, MINILM, partial(_bare_network, few), MOST_TRANSFORMER),
        ):
            ours, theirs = alternate(
                {"ours": partial(_with_new_encoder, stream, encoder), "peer": peer}, bench.runs
            ).values()
            times, ratio = (microseconds(cost.cpu, len(stream)) for cost in (ours, theirs)), ours.cpu / theirs.cpu
            table.add(stream.name, *times, f"{ratio:.2f}x", f"{most}x", verdict(ratio <= most))
    yield static
    yield network


def large_taxonomy(bench: Bench) -> Iterator[Table]:
    """10,000 generated documents. Each label is described by the first words of one of them. In the tree, every
    twentieth label is the parent of the next nineteen, and exactly one of those parents is chosen.
    """
    table = Table("A large taxonomy", ("settings", "labels", "CPU seconds to start", "CPU µs a document", ""))
    for size in TAXONOMY_SIZES:
        stream = Generator(size).rows(TAXONOMY_ROWS)
        names = [*stream.labels, *(f"unused{number}" for number in range(size - len(stream.labels)))]
        flat = {name: " ".join(text.split()[:8]) for name, text in zip(names, stream.texts, strict=False)}
        tree = [
            (name, flat[name], *((names[place - place % CHILDREN], "") if place % CHILDREN else ("", "top")))
            for place, name in enumerate(names)
        ]
        variants: dict[str, dict[str, Any]] = {
            "no taxonomy": {},
            "descriptions": {"taxonomy": flat},
            "a tree, `--max-labels 4 --top-k 10`": {"taxonomy": tree, "max_labels": 4, "top_k": 10},
            "descriptions, `--encoder static`": {"taxonomy": flat, "encoder": "static"},
        }
        for title, settings in variants.items():
            jobs = {"start": partial(call_cost, partial(Tagger, **settings)), "all": batch_job(stream, **settings)}
            start, whole = alternate(jobs, bench.runs).values()
            table.add(title, f"{size:,}", f"{start.cpu:.2f}", microseconds(whole.cpu - start.cpu, len(stream)), "")
    yield table
