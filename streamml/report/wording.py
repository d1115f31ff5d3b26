"""The names and phrases that the terminal and the page share."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

Results = Mapping[str, Any]
"""What `streamml evaluate --json` prints."""

BASELINE = "The baseline ignores the document and answers with the most frequent labels so far."

_FEEDBACK = {
    "whole": "its labels",
    "corrections": "which tags to add and to remove",
    "additions": "which tags to add",
    "removals": "which tags to remove",
    "corrections-as-sets": "its labels if the tags were wrong",
    "additions-as-sets": "its tags and any missing labels as one set",
}


class Metric(NamedTuple):
    key: str
    title: str
    meaning: str
    higher_is_better: bool = True
    decimals: int = 4

    def show(self, figures: Results) -> str:
        return f"{figures[self.key]:,.{self.decimals}f}" if self.key in figures else ""

    def columns(self, results: Results) -> list[str]:
        """Its values under `column_titles`."""
        rolling = [results["rolling"]] if _has_rolled(results) else []
        return [self.show(figures) for figures in (results, *rolling, results["baseline"])]


METRICS = {
    "Label sets": (
        Metric("micro_f1", "Micro-F1", "F1 over all document and label pairs"),
        Metric("micro_precision", "Micro-precision", "Share of the chosen labels that are true"),
        Metric("micro_recall", "Micro-recall", "Share of the true labels that are chosen"),
        Metric("macro_f1", "Macro-F1", "Mean F1 of the labels, rare and common alike"),
        Metric("example_f1", "Example-F1", "Mean F1 of the documents"),
        Metric("subset_accuracy", "Subset accuracy", "Share of documents with exactly the true set"),
        Metric("hamming_loss", "Hamming loss", "Share of document and label pairs that are wrong", False, 5),
        Metric("tags_per_document", "Tags a document", "Mean number of labels chosen", decimals=2),
        Metric("true_tags_per_document", "  in truth", "Mean number of true labels", decimals=2),
    ),
    "Ranking": (
        Metric("average_precision", "Average precision", "Share of true labels at or above each true label"),
        Metric("precision_at_1", "Precision at 1", "How often the top label is true"),
        Metric("precision_at_3", "Precision at 3", "Share of the top three labels that are true"),
        Metric("precision_at_5", "Precision at 5", "Share of the top five labels that are true"),
        Metric("one_error", "One-error", "How often the top label is false", False),
        Metric("ranking_loss", "Ranking loss", "Share of true and false label pairs out of order", False),
        Metric("coverage", "Coverage", "How many top labels it takes to hold every true one", False, 2),
    ),
    "Scores": (Metric("calibration_error", "Calibration error", "Gap between scores and how often they hold", False),),
}


def _has_rolled(results: Results) -> bool:
    return results["rolling"]["documents"] < results["documents"]


def column_titles(results: Results) -> list[str]:
    rolling = [f"last {results['rolling']['documents']:,}"] if _has_rolled(results) else []
    return ["model", *rolling, "baseline"]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def summary(results: Results) -> list[str]:
    """Sentences on what was measured, and how."""
    settings = results["settings"]
    if "test" in settings:
        times = "" if settings["passes"] == 1 else f" {settings['passes']} times"
        refit = ", refitted the decision" if settings["refit"] else ""
        protocol = f"Learned {settings['file']}{times}{refit}, then tagged {settings['test']}."
    else:
        late = f" {counted(settings['delay'], 'document')} later" if settings["delay"] else ""
        protocol = f"Tagged each document of {settings['file']}, then learned {_FEEDBACK[settings['feedback']]}{late}."
        if settings["feedback_rate"] < 1:
            protocol += f" Feedback was given on {100 * settings['feedback_rate']:g}% of the documents."
        if settings["warm"]:
            protocol += f" The first {counted(settings['warm'], 'row')} were learned whole and not scored."
    if "started_from" in settings:
        protocol = f"Started from {settings['started_from']}. {protocol}"
    left_out = {"unscored": "without a whole set of labels not scored", "skipped": "skipped as empty or bad"}
    return [
        protocol,
        f"Scored {counted(results['documents'], 'document')} on {counted(results['labels'], 'label')}, "
        f"at {results['docs_per_second']:,.0f} documents a second.",
        *(f"{counted(results[key], 'row')} {fate}." for key, fate in left_out.items() if results[key]),
    ]


def settings_rows(settings: Results) -> Iterator[tuple[str, str]]:
    """Nested settings as flat names and values."""
    for key, value in settings.items():
        if key == "model":
            yield from settings_rows(value)
        elif key in ("rankers", "decision"):
            yield key, ", ".join(map(_stage, value if key == "rankers" else [value]))
        else:
            yield key.replace("_", " "), _plain(value)


def _stage(stage: Results) -> str:
    parameters = {key: value for key, value in stage.items() if key != "name"}
    return f"{stage['name']} ({_plain(parameters)})" if parameters else stage["name"]


def _plain(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Mapping):
        return ", ".join(f"{key}={_plain(item)}" for key, item in value.items()) or "none"
    if isinstance(value, list | tuple):
        return ", ".join(map(_plain, value)) or "none"
    return "none" if value is None else str(value)
