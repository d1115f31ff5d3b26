"""Data sets in the formats that people already have, read as a stream of blocks."""

from streamml.readers.dataset import Dataset, open_dataset
from streamml.readers.reader import Block
from streamml.wire.usage import Usage

__all__ = ["Block", "Dataset", "Usage", "open_dataset"]
