"""Finding an encoder's files: in the `wordllama` package, in a folder, or on the Hugging Face hub."""

import hashlib
import json
import logging
import re
from collections.abc import Callable, Collection
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from xxhash import xxh3_64

from streamml.errors import EncoderError

STATIC = "static"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[\w.-]+)?")

# Where each kind of file is looked for, best first. Eight-bit networks are twice as fast, and as useful here.
_NETWORKS = (
    "onnx/model_quantized.onnx",
    "onnx/model_quint8_avx2.onnx",
    "onnx/model.onnx",
    "model_quantized.onnx",
    "model.onnx",
)
_TABLE_MODULE, _TABLE = "0_StaticEmbedding/", "model.safetensors"
_POOLING = "1_Pooling/config.json"

log = logging.getLogger(__name__)


class EncoderFiles(NamedTuple):
    tokenizer: Path
    weights: Path
    pools_first_token: bool = False  # or else the mean of all tokens

    @property
    def is_table(self) -> bool:
        return self.weights.suffix == ".safetensors"

    @property
    def digest(self) -> str:
        """What tells this encoder from any other, wherever it is kept."""
        paths = filter(Path.exists, (self.tokenizer, self.weights, Path(f"{self.weights}_data")))
        hashes = [_hash(path, path.stat().st_mtime_ns) for path in paths]
        return xxh3_64(json.dumps([hashes, self.pools_first_token]).encode()).hexdigest()


@lru_cache(16)
def _hash(path: Path, _modified: int) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, xxh3_64).hexdigest()
    except OSError as error:
        raise EncoderError(f"cannot read {path}: {error.strerror}") from None


def locate(source: str) -> EncoderFiles:
    """The files of `static`, of a folder, or of a model on the hub, which is downloaded once."""
    if source == STATIC:
        return _packaged_table()
    if Path(source).is_dir():
        return _in_folder(source, Path(source))
    if not _HUB_NAME.fullmatch(source):
        raise EncoderError(f"the encoder {source} is not `{STATIC}`, a folder, or OWNER/NAME on the Hugging Face hub")
    return _on_hub(source)


def _packaged_table() -> EncoderFiles:
    package = find_spec("wordllama")  # not imported: that would set up logging for the whole process
    if package is None or package.origin is None:
        raise EncoderError.lacking("wordllama")
    folder = Path(package.origin).parent
    return EncoderFiles(
        folder / "tokenizers/l2_supercat_tokenizer_config.json", folder / "weights/l2_supercat_256.safetensors"
    )


def _in_folder(source: str, folder: Path) -> EncoderFiles:
    paths = (*folder.glob("*"), *folder.glob("*/*"))
    return _choose(source, {path.relative_to(folder).as_posix() for path in paths}, folder.joinpath)


def _on_hub(source: str) -> EncoderFiles:
    """A model that was downloaded is used as it is, so a start needs no network and meets no newer version."""
    try:
        import huggingface_hub as hub
    except ImportError:
        raise EncoderError.lacking("huggingface_hub") from None
    name, _, revision = source.partition("@")
    wanted: dict[str, Any] = {"repo_id": name, "revision": revision or None}
    for module in ("", _TABLE_MODULE):
        cached = hub.try_to_load_from_cache(filename=f"{module}tokenizer.json", **wanted)
        if isinstance(cached, str):
            try:
                return _in_folder(source, Path(cached.removesuffix(f"{module}tokenizer.json")))
            except EncoderError:
                break  # only part of it is there
    log.info("Downloading the encoder %s from the Hugging Face hub, once", source)
    try:
        names = hub.list_repo_files(**wanted)
        return _choose(source, names, lambda file: Path(hub.hf_hub_download(filename=file, **wanted)))
    except EncoderError:
        raise
    except Exception as error:  # the hub's own errors, and those of whichever HTTP library it uses
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise EncoderError(
            f"the encoder {source} is no folder, and the Hugging Face hub did not give it: {reason}"
        ) from error


def _choose(source: str, names: Collection[str], fetch: Callable[[str], Path]) -> EncoderFiles:
    """Pick among a model's files. The weights are fetched last, so that a download that has them is whole."""

    def settings(name: str) -> dict[str, Any]:
        try:
            return dict(json.loads(fetch(name).read_bytes())) if name in names else {}
        except (TypeError, ValueError):
            raise EncoderError(f"{name} of the encoder {source} is not a JSON object") from None

    module = _TABLE_MODULE if _TABLE_MODULE + _TABLE in names else ""
    if f"{module}tokenizer.json" not in names:
        raise EncoderError(f"the encoder {source} has no tokenizer.json")
    kind = settings(f"{module}config.json").get("model_type")
    network = next((name for name in _NETWORKS if name in names), None)
    if module + _TABLE in names and (module or kind == "model2vec" or not (kind or network)):
        return EncoderFiles(fetch(f"{module}tokenizer.json"), fetch(module + _TABLE))
    if network is None:
        raise EncoderError(
            f"the encoder {source} has neither model.onnx nor a static table: "
            "use an ONNX export, such as Xenova/all-MiniLM-L6-v2"
        )
    pools_first_token = bool(settings(_POOLING).get("pooling_mode_cls_token"))
    if f"{network}_data" in names:
        fetch(f"{network}_data")
    return EncoderFiles(fetch("tokenizer.json"), fetch(network), pools_first_token)
