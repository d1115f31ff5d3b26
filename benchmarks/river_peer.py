"""river as a peer: a logistic regression for each label, on tf-idf."""

from collections.abc import Sequence

from river import feature_extraction, linear_model, multioutput, optim

from benchmarks.data import Stream
from benchmarks.vowpal import tokens


def run_river(stream: Stream, labels: Sequence[str], optimizer: optim.base.Optimizer | None = None) -> list[list[str]]:
    """Tag each row, then learn it."""
    tf_idf = feature_extraction.TFIDF(tokenizer=tokens, strip_accents=False)
    model = multioutput.PerOutputClassifier(linear_model.LogisticRegression(optimizer))
    chosen = []
    for text, truth in zip(stream.texts, stream.truths, strict=True):
        tf_idf.learn_one(text)
        x = tf_idf.transform_one(text)
        chosen.append([str(label) for label, applies in model.predict_one(x).items() if applies])
        model.learn_one(x, {label: label in truth for label in labels})
    return chosen
