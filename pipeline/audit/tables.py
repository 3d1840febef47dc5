"""An audit in words and tables, for the terminal and the page alike."""

from collections import Counter
from typing import Any, NamedTuple

from pipeline.audit.fates import FATES, Audit
from pipeline.terminal import aligned

MOST_LISTED = 60


class Cells(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    texts: int
    """How many of the first columns keep left. The figures keep right."""


def streams_of(audit: Audit) -> list[dict[str, Any]]:
    return [audit["original"], *audit["resampled"]]


def title_of(stream: dict[str, Any]) -> str:
    if stream["sampler"] == "none":
        return "original"
    return f"{stream['sampler']}, {'as returned' if stream['order'] == 'returned' else 'in time'}"


def verdict(audit: Audit) -> str:
    found = audit["original"]["detections"]
    parts = [f"ADWIN finds {found:,} drift{'s' * (found != 1)} in the original."]
    for fate, verb in (("invented", "invents"), ("hidden", "hides")):
        worst = max(audit["resampled"], key=lambda stream: stream[fate])
        count = f"up to {worst[fate]:,} ({title_of(worst)})" if worst[fate] else "none"
        parts.append(f"Resampling {verb} {count}.")
    return " ".join(parts)


def summary(audit: Audit) -> Cells:
    rows = [
        [
            title_of(stream),
            *(f"{stream[count]:,}" for count in ("rows", "detections")),
            *(f"{stream[fate]:,}" if fate in stream else "" for fate in FATES),
            *(f"{stream[figure]:.3f}" for figure in ("complexity", "mean_complexity")),
        ]
        for stream in streams_of(audit)
    ]
    return Cells(["stream", "rows", "found", *FATES, "complexity", "mean"], rows, 1)


def details(audit: Audit) -> tuple[str, Cells]:
    """A caption and a table: of every drift if they are few, and else of the features."""
    drifts = [(stream, drift) for stream in streams_of(audit) for drift in stream["drifts"]]
    if len(drifts) > MOST_LISTED:
        caption = (
            "By feature, summed over the resampled streams. "
            f"--json lists all {len(drifts):,} drifts, and --features narrows the audit."
        )
        return caption, _by_feature([drift for _, drift in drifts])
    rows = [
        [
            title_of(stream),
            repr(drift["feature"]),
            drift.get("fate", ""),
            drift["direction"],
            *(
                "" if drift.get(place) is None else f"{drift[place]:,}"
                for place in ("position", "row", "original_row")
            ),
            f"{drift['severity']:.2f}",
        ]
        for stream, drift in drifts
    ]
    caption = "Each drift: its position in its own stream, and the row of the file that this was."
    header = ["stream", "feature", "fate", "moved", "position", "row", "was row", "severity"]
    return caption, Cells(header, rows, 4)


def as_text(audit: Audit) -> str:
    parts = [verdict(audit), _aligned(summary(audit))]
    caption, cells = details(audit)
    if cells.rows:
        parts += [caption, _aligned(cells)]
    return "\n\n".join(parts)


def _by_feature(drifts: list[dict[str, Any]]) -> Cells:
    counts = Counter((drift["feature"], drift.get("fate")) for drift in drifts)
    busiest = Counter(drift["feature"] for drift in drifts).most_common(MOST_LISTED)
    rows = [
        [repr(feature), *(f"{counts[feature, fate]:,}" for fate in (None, *FATES))]
        for feature, _ in busiest
    ]
    return Cells(["feature", "original", *FATES], rows, 1)


def _aligned(cells: Cells) -> str:
    return aligned([cells.header, *cells.rows], cells.texts)
