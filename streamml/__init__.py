"""Multi-label tagging that keeps learning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from streamml.stages.registry import BUILT_IN

if TYPE_CHECKING:
    from streamml.data.batch import Partial as Partial
    from streamml.data.predictions import Tags as Tags
    from streamml.errors import UserError as UserError
    from streamml.estimator.tagger import Tagger as Tagger
    from streamml.stages.contract import Ranker as Ranker
    from streamml.stages.contract import RankerState as RankerState
    from streamml.stages.decisions.count import Count as Count
    from streamml.stages.decisions.lorm import LORM as LORM
    from streamml.stages.decisions.shared import SharedLORM as SharedLORM
    from streamml.stages.decisions.tcrs import TCRS as TCRS
    from streamml.stages.decisions.tifs import TIFS as TIFS
    from streamml.stages.decisions.zero import Zero as Zero
    from streamml.stages.rankers.arow import AROW as AROW
    from streamml.stages.rankers.forest import DenseTrees as DenseTrees
    from streamml.stages.rankers.forest import RandomDecisionTrees as RandomDecisionTrees
    from streamml.stages.rankers.knn import NearestNeighbours as NearestNeighbours
    from streamml.stages.rankers.mmp import MMP as MMP
    from streamml.stages.rankers.perceptron import Perceptron as Perceptron

# Imported on use, so that `streamml --help` waits for neither NumPy nor Numba.
_MODULES = {
    "Tagger": "estimator.tagger",
    "Partial": "data.batch",
    "Tags": "data.predictions",
    "UserError": "errors",
    "Ranker": "stages.contract",
    "RankerState": "stages.contract",
    **{stage: f"stages.{module}" for stages in BUILT_IN.values() for module, stage in stages.values()},
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_MODULES]
