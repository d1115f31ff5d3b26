"""How good a model's answers are: measured on a file, or live in the service."""

from streamml.evaluation.accuracy import Accuracy

__all__ = ["Accuracy"]
