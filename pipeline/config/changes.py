"""Which settings may change while a job keeps its state."""

from collections.abc import Mapping
from typing import Any

from operators.continuity import check_unchanged
from operators.keeper import open_buckets
from pipeline.config.job import Config


def fixed(config: Config) -> dict[str, Any]:
    """The settings that stored state would be misread without."""
    events, labels = config.events, config.label_topic
    return {
        "events.topic": events.topic,
        "events.id": events.id,
        "events.key": events.key,
        "labels.topic": labels and labels.topic,
        "labels.key": labels and labels.key,
        **config.model.fixed,
    }


def check_restored_models(config: Config) -> None:
    if folder := config.learning.restore_models:
        then = open_buckets(folder)[0].settings.model.fixed
        what = f"The folder {folder}, in learning.restore_models,"
        check_unchanged(then, fixed(config), what, "or give a folder from this job.")


def recorded(config: Config) -> dict[str, Any]:
    """All the settings but those of the connection, which has the secrets."""
    return config.model_dump(mode="json", exclude={"kafka", "registry"})


def changed(then: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """The names of the settings in which two recorded configs differ."""
    return [
        f"{section}.{name}"
        for section, settings in now.items()
        for name, value in (settings or {}).items()
        if (then.get(section) or {}).get(name) != value
    ]
