"""A model's facts, to read in a terminal."""

from typing import Any

from rich.filesize import decimal

from pipeline.report.wording import amount, percent, shortened
from pipeline.terminal import aligned

_MOST_KEYS, _MOST_FEATURES, _MOST_CLUSTERS, _MOST_COORDINATES = 20, 10, 5, 4


def describe(facts: dict[str, Any]) -> str:
    params = "".join(f", {name}={value}" for name, value in facts["params"].items())
    method = f"{facts['method']}{params}, on {len(facts['features']):,} features"
    if "keys" in facts:
        return f"{len(facts['keys']):,} keys have a model of {method}.\n\n{_keys(facts['keys'])}"
    key = facts["key"]
    classes = f"{facts['positives']:,} positive, {facts['negatives']:,} negative"
    lines = {
        "Key": "none: the model that new keys start from" if key is None else shortened(key),
        "Method": method,
        "Labels learned": f"{facts['labels_learned']:,} ({classes})",
        "Positive rate": f"{percent(facts['positive_rate'])}, as the model now estimates it",
        "Threshold": f"{facts['threshold']:.4g}" + ", still warming up" * facts["warming_up"],
        "Size": decimal(facts["bytes"]),
    }
    parts = ["\n".join(f"{title:<16}{text}" for title, text in lines.items() if text)]
    if important := facts["important_features"][:_MOST_FEATURES]:
        rows = [(shortened(each["feature"], 40), percent(each["share"])) for each in important]
        parts.append(aligned([("Important features", "share"), *rows]))
    if facts["micro_clusters"]:
        parts.append(_clusters(facts["micro_clusters"], [each["feature"] for each in important]))
    return "\n\n".join(parts)


def _keys(keys: list[dict[str, Any]]) -> str:
    rows = [
        (
            shortened(each["key"], 40),
            *(f"{each[count]:,}" for count in ("labels_learned", "positives")),
            percent(each["positive_rate"]),
            f"{each['threshold']:.4g}",
            decimal(each["bytes"]),
        )
        for each in keys[:_MOST_KEYS]
    ]
    header = ("Key", "labels", "positives", "rate now", "threshold", "size")
    rest = " --json lists them all." if len(keys) > _MOST_KEYS else ""
    return f"{aligned([header, *rows])}\n\n--key shows one model in full.{rest}"


def _clusters(clusters: list[dict[str, Any]], important: list[str]) -> str:
    numeric = clusters[0]["centre"]
    names = [name for name in dict.fromkeys([*important, *numeric]) if name in numeric]
    names = names[:_MOST_COORDINATES]
    by_class = {
        name: [cluster for cluster in clusters if cluster["label"] == label]
        for label, name in ((1, "positive"), (0, "negative"))
    }
    rows = [
        (
            name,
            amount(cluster["count"]),
            *("" if (at := cluster["centre"][each]) is None else f"{at:.4g}" for each in names),
        )
        for name, members in by_class.items()
        for cluster in members[:_MOST_CLUSTERS]
    ]
    counts = " and ".join(f"{len(members):,} {name}" for name, members in by_class.items())
    header = ("Class", "examples", *(shortened(name, 16) for name in names))
    return f"Micro-clusters: {counts}. The centres of the largest:\n{aligned([header, *rows])}"
