"""Pretrained text encoders, which need the extra `streamml[encoders]`."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Protocol

from streamml.encoders.files import EncoderFiles, locate
from streamml.errors import EncoderError


class Encoder(Protocol):
    """Safe to share between threads. A text's vector never depends on the texts beside it."""

    width: int

    def encode(self, texts: Sequence[str]) -> list[bytes]:
        """Each text's packed vector. A blank text has none."""


def load(source: str, digest: str) -> Encoder:
    """The encoder at a source, if it is the one that has this digest."""
    files = locate(source)
    if files.digest != digest:
        raise EncoderError(
            f"the encoder {source} is not the one that the model learned with (its files hash to {files.digest}, "
            f"not {digest}): name the right one with --encoder, or train again"
        )
    return _load(source, files)


@lru_cache(4)
def _load(source: str, files: EncoderFiles) -> Encoder:
    try:
        if files.is_table:
            from streamml.encoders.static import StaticEncoder

            return StaticEncoder(files)
        from streamml.encoders.transformer import TransformerEncoder

        return TransformerEncoder(files)
    except ImportError as error:
        raise EncoderError.lacking(error.name) from None
    except Exception as error:  # the three libraries that read these files share no narrower kind
        raise EncoderError(f"cannot use the encoder {source}: {' '.join(str(error).split())}") from error
