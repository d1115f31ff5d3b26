"""The default ranker."""

from dataclasses import dataclass
from typing import ClassVar

from streamml.rankers.mmp import MMP


@dataclass(frozen=True)
class SmoothMMP(MMP):
    name: ClassVar[str] = "smooth"
