"""The names and phrases that the terminal and the page share."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

Results = Mapping[str, Any]
"""What `streamml evaluate --json` prints."""

SORTED = "The file looks sorted by label, so each row gives the next one away. Shuffle it for true figures."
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

    @property
    def explained(self) -> str:
        return self.meaning + ("" if self.higher_is_better else "; lower is better")

    def show(self, figures: Results) -> str:
        return f"{figures[self.key]:,.{self.decimals}f}" if self.key in figures else ""

    def columns(self, results: Results) -> list[str]:
        """Its values under `column_titles`."""
        recent = [results["recent"]] if has_recent(results) else []
        return [self.show(figures) for figures in (results, *recent, results["baseline"])]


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


def has_recent(results: Results) -> bool:
    """Whether the latest rows say something that all rows do not."""
    return "test" not in results["settings"] and results["recent"]["documents"] < results["documents"]


def column_titles(results: Results) -> list[str]:
    recent = [f"last {results['recent']['documents']:,}"] if has_recent(results) else []
    return ["model", *recent, "baseline"]


def verdict(interval: Sequence[float]) -> str:
    low, high = interval
    return "better" if low > 0 else "worse" if high < 0 else "the same" if low == high else "no clear difference"


def against_first(run: Results, first: Results) -> list[str]:
    """A run's difference, its interval and the verdict."""
    low, high = interval = run["micro_f1_difference"]
    cells = [f"{run['micro_f1'] - first['micro_f1']:+.4f}", f"{low:+.4f} to {high:+.4f}", verdict(interval)]
    return [""] * len(cells) if run is first else cells


def difference(gap: float, interval: Sequence[float]) -> str:
    return f"{gap:+.4f} ({interval[0]:+.4f} to {interval[1]:+.4f}): {verdict(interval)}"


def comparison_summary(runs: Sequence[Results]) -> list[str]:
    """Sentences on what was compared. The protocol is stated if all share it."""
    first = runs[0]
    protocols = {_protocol(run["settings"]) for run in runs}
    return [
        *(protocols if len(protocols) == 1 else [f"Tagged each document of {first['settings']['file']}."]),
        f"Scored {counted(first['documents'], 'document')}.",
        *_left_out(first),
    ]


def comparison_notes(runs: Sequence[Results]) -> list[str]:
    together = "All the intervals hold together" if len(runs) > 2 else "The interval holds"
    notes = [f"Differences are in micro-F1, against {runs[0]['name']}. {together} with 95% confidence."]
    supports = [{row["label"]: row["support"] for row in run["per_label"] if row["support"]} for run in runs]
    if any(own != supports[0] for own in supports):
        notes.append("The true labels differ between these settings, so a higher figure may only mean an easier task.")
    return notes


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def summary(results: Results) -> list[str]:
    """Sentences on what was measured, and how."""
    return [
        _protocol(results["settings"]),
        f"Scored {counted(results['documents'], 'document')} on {counted(results['labels'], 'label')}, "
        f"at {results['docs_per_second']:,.0f} documents a second.",
        *_left_out(results),
    ]


def _left_out(results: Results) -> list[str]:
    fates = {
        "unscored": "without a whole set of labels not scored",
        "emptied": "left with no label by the label map or the allowed labels",
        "skipped": "skipped as empty or bad",
    }
    return [f"{counted(results[key], 'row')} {fate}." for key, fate in fates.items() if results[key]]


def _protocol(settings: Results) -> str:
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
    return f"Started from {settings['started_from']}. {protocol}" if "started_from" in settings else protocol


def settings_rows(settings: Results) -> Iterator[tuple[str, str]]:
    """Nested settings as flat names and values. The rankers, decision and label map read as their flags take them."""
    for key, value in settings.items():
        if key == "model":
            yield from settings_rows(value)
        elif key in ("rankers", "decision"):
            stages = value if key == "rankers" else [value]
            yield key.removesuffix("s"), ",".join(stage["name"] for stage in stages)
            for stage in stages:
                if constants := {key: value for key, value in stage.items() if key != "name"}:
                    yield f"  {stage['name']}", _plain(constants)
        elif key == "taxonomy":
            yield key, counted(len(value), "label")
        elif key == "label_map":
            changes = (f"{old}={new}" if new else f"{old}= (retired)" for old, new in value.items())
            yield "label map", ", ".join(changes) or "none"
        else:
            yield key.replace("_", " "), "any" if key == "allowed_labels" and value is None else _plain(value)


def _plain(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Mapping):
        return ", ".join(f"{key}={_plain(item)}" for key, item in value.items()) or "none"
    if isinstance(value, list | tuple):
        return ", ".join(map(_plain, value)) or "none"
    return "none" if value is None else str(value)
