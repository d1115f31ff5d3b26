"""Multi-label tagging that keeps learning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamml.batch import Partial as Partial
    from streamml.decisions.count import Count as Count
    from streamml.decisions.lorm import LORM as LORM
    from streamml.decisions.shared import SharedLORM as SharedLORM
    from streamml.decisions.tcrs import TCRS as TCRS
    from streamml.decisions.tifs import TIFS as TIFS
    from streamml.decisions.zero import Zero as Zero
    from streamml.errors import UserError as UserError
    from streamml.predictions import Tags as Tags
    from streamml.rankers.arow import AROW as AROW
    from streamml.rankers.forest import DenseTrees as DenseTrees
    from streamml.rankers.forest import RandomDecisionTrees as RandomDecisionTrees
    from streamml.rankers.knn import NearestNeighbours as NearestNeighbours
    from streamml.rankers.mmp import MMP as MMP
    from streamml.rankers.perceptron import Perceptron as Perceptron
    from streamml.tagger import Tagger as Tagger

# Imported on use, so that `streamml --help` waits for neither NumPy nor Numba.
_MODULES = {
    "Tagger": "tagger",
    "Partial": "batch",
    "Tags": "predictions",
    "UserError": "errors",
    "AROW": "rankers.arow",
    "MMP": "rankers.mmp",
    "Perceptron": "rankers.perceptron",
    "NearestNeighbours": "rankers.knn",
    "RandomDecisionTrees": "rankers.forest",
    "DenseTrees": "rankers.forest",
    "SharedLORM": "decisions.shared",
    "Zero": "decisions.zero",
    "Count": "decisions.count",
    "TIFS": "decisions.tifs",
    "TCRS": "decisions.tcrs",
    "LORM": "decisions.lorm",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_MODULES]
