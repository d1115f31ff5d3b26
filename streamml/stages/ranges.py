"""Checks a stage's numeric settings."""

from streamml.errors import UserError
from streamml.stages.contract import Decision, Ranker


def check_range(stage: Ranker | Decision, setting: str, low: float, high: float) -> None:
    """Refuse a setting outside its range, which holds only whole numbers if `low` is an int."""
    value, whole = getattr(stage, setting), isinstance(low, int)
    if not isinstance(value, int if whole else int | float) or not low <= value <= high:
        kind = "a whole number" if whole else "a number"
        raise UserError(f"{stage.name}: {setting} must be {kind} from {low:,} to {high:,}, not {value!r}")
