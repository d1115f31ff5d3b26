"""How good a model's answers are: measured on a file, or live in the service."""

from streamml.evaluation.accuracy import Accuracy
from streamml.evaluation.comparison import Comparison
from streamml.evaluation.mistakes import Mistakes
from streamml.evaluation.protocols import Evaluation, train

__all__ = ["Accuracy", "Comparison", "Evaluation", "Mistakes", "train"]
