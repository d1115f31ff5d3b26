"""Every ranker and decision, by the name that settings and model files know it by.

Defining a subclass of `Ranker` or `Decision` with a `name` registers it. One from another package is also found
through the entry point group `streamml.stages`, so that the commands and the service can load it.
"""

from importlib import import_module
from typing import Any, Literal

from streamml.errors import UserError

Kind = Literal["ranker", "decision"]

# Each name's module under `streamml.stages`, and its class. Imported on use, since kernels take time to load.
BUILT_IN: dict[Kind, dict[str, tuple[str, str]]] = {
    "ranker": {
        "arow": ("rankers.arow", "AROW"),
        "mmp": ("rankers.mmp", "MMP"),
        "perceptron": ("rankers.perceptron", "Perceptron"),
        "knn": ("rankers.knn", "NearestNeighbours"),
        "rdt": ("rankers.forest", "RandomDecisionTrees"),
        "dense-rdt": ("rankers.forest", "DenseTrees"),
    },
    "decision": {
        "shared": ("decisions.shared", "SharedLORM"),
        "zero": ("decisions.zero", "Zero"),
        "count": ("decisions.count", "Count"),
        "tifs": ("decisions.tifs", "TIFS"),
        "tcrs": ("decisions.tcrs", "TCRS"),
        "lorm": ("decisions.lorm", "LORM"),
    },
}
_ENTRY_POINTS = "streamml.stages"
_defined: dict[Kind, dict[str, Any]] = {"ranker": {}, "decision": {}}


def register(kind: Kind, stage: Any) -> None:
    """A later definition replaces an earlier one, as when a notebook's cell is run again."""
    if stage.name in BUILT_IN[kind] and not stage.__module__.startswith("streamml."):
        raise UserError(f"{stage.name!r} is the name of a built-in {kind}: give {stage.__name__} another")
    _defined[kind][stage.name.lower()] = stage


def create(kind: Kind, /, name: str, **settings: Any) -> Any:
    """The stage of this name, with these settings."""
    name = name.strip().lower()
    if name in BUILT_IN[kind]:
        import_module(f"{__package__}.{BUILT_IN[kind][name][0]}")
    elif name not in _defined[kind]:
        from importlib.metadata import entry_points  # slow to import

        for entry_point in entry_points(group=_ENTRY_POINTS, name=name):
            entry_point.load()
    if name not in _defined[kind]:
        known = ", ".join(BUILT_IN[kind] | _defined[kind])
        raise UserError(f"unknown {kind} {name!r}: choose from {known}, or import or install the code that defines it")
    return _defined[kind][name](**settings)
