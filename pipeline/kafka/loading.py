"""Writing a file's blocks to topics of events and labels."""

import contextlib
import itertools
import re
import time
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from confluent_kafka import KafkaException, Message, Producer

from pipeline.kafka.cluster import Cluster
from schemas import columns, wire
from schemas.block import EVENTS, LABELS, Block
from schemas.topics import EventTopic, LabelTopic
from smoclust.errors import InputError
from smoclust.layout import Layout
from smoclust.steps import NO_LABEL

_ROLES = {"id": "id", "key": "key", "time": "ts", "label": "label"}
_ROLE_FIELDS: list[dict[str, Any]] = [
    {"name": "id", "type": "string"},
    {"name": "key", "type": "string"},
    {"name": "ts", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    {"name": "label", "type": ["null", "int"], "default": None},
]
# Timestamps are the file's own, so they may be far older, or newer, than a broker expects.
_TOPIC_SETTINGS = {
    "retention.ms": "-1",
    "message.timestamp.type": "CreateTime",
    "segment.ms": str(2**62),
}
_SLICE = 20_000  # messages that are queued at once; the client's queue holds five times as many
_DELIVERY_MS = 120_000
_FUTURE_SETTING = "message.timestamp.after.max.ms"
_FIRST_TIMESTAMP = 1  # Kafka has none below 0, and its client takes 0 for "now"


class Loader:
    """Labels with times of their own go to a second topic, named `<topic>.labels`."""

    def __init__(
        self,
        cluster: Cluster,
        topic: str,
        layout: Layout,
        *,
        label_topic: str | None = None,
        partitions: int = 1,
    ) -> None:
        self._cluster = cluster
        self._layout = layout
        self._names = field_names(layout.names)
        self._topics = {EVENTS: topic} | ({LABELS: label_topic} if label_topic else {})
        for name in self._topics.values():
            _refuse_foreign_schema(cluster, name)
        settings = dict(_TOPIC_SETTINGS)
        if f"log.{_FUTURE_SETTING}" in cluster.broker_settings():
            settings[_FUTURE_SETTING] = str(2**63 - 1)
        cluster.create([*self._topics.values()], partitions, settings)
        self._headers = {
            source: wire.header(cluster.registry.register(f"{name}-value", self._schema(source)))
            for source, name in self._topics.items()
        }
        self._failures: list[Any] = []
        self._shift: int | None = None
        self.last_timestamp = _FIRST_TIMESTAMP

    @property
    def events(self) -> EventTopic:
        """How a job reads what this writes."""
        pairs = zip(self._names, self._layout.categorical, strict=True)
        categorical = tuple(name for name, is_categorical in pairs if is_categorical)
        return EventTopic(
            topic=self._topics[EVENTS], features=self._names, categorical=categorical, **_ROLES
        )

    @property
    def labels(self) -> LabelTopic | None:
        return LabelTopic(topic=self._topics[LABELS], **_ROLES) if LABELS in self._topics else None

    def write(self, blocks: Iterable[Block]) -> None:
        self._send(self._producer({}), blocks)

    @contextlib.contextmanager
    def withheld(self, blocks: Iterable[Block]) -> Iterator[None]:
        """Write in one transaction, which readers get to see when the `with` block ends."""
        producer = self._producer(
            {"transactional.id": f"load-{self._topics[EVENTS]}", "transaction.timeout.ms": 900_000}
        )
        producer.init_transactions()
        producer.begin_transaction()
        self._send(producer, blocks)
        yield
        producer.commit_transaction()

    def _producer(self, properties: dict[str, Any]) -> Producer:
        def note_failure(error: Any, _: Message) -> None:
            self._failures.append(error)

        tuning = {
            "enable.idempotence": True,  # keeps the order when a request is repeated
            "partitioner": "murmur2_random",  # as Java clients do
            "linger.ms": 20,
            "message.timeout.ms": _DELIVERY_MS,
            "delivery.report.only.error": True,
            "on_delivery": note_failure,
        }
        return Producer({**tuning, **self._cluster.properties, **properties})

    def _send(self, producer: Producer, blocks: Iterable[Block]) -> None:
        for block in filter(len, blocks):
            if self._shift is None:
                self._shift = max(0, _FIRST_TIMESTAMP - int(block.heads["log_time"][0]))
                self._check_retention(int(block.heads["log_time"][0]) + self._shift)
            self.last_timestamp = int(block.heads["log_time"][-1]) + self._shift
            for source, topic in self._topics.items():
                part = block[np.flatnonzero(block.heads["source"] == source)]
                timestamps = (part.heads["log_time"] + self._shift).tolist()
                keys = np.where(part.keys == "", None, part.keys).tolist()  # type: ignore[call-overload]
                messages = zip(self._encode(part, source), keys, timestamps, strict=True)
                for _ in range(0, len(part), _SLICE):
                    self._await_delivery(producer, 2 * _SLICE)
                    # The client's batch call takes no timestamps.
                    for value, key, stamp in itertools.islice(messages, _SLICE):
                        try:
                            producer.produce(topic, value, key, timestamp=stamp)
                        except BufferError:
                            self._await_delivery(producer, 0)
                            producer.produce(topic, value, key, timestamp=stamp)
        self._await_delivery(producer, 0)

    def _await_delivery(self, producer: Producer, most_queued: int) -> None:
        producer.poll(0)
        while len(producer) > most_queued and not self._failures:
            producer.poll(0.01)
        if self._failures:
            raise KafkaException(self._failures[0])

    def _check_retention(self, timestamp: int) -> None:
        for topic in self._topics.values():
            kept_ms = int(self._cluster.topic_settings(topic).get("retention.ms") or -1)
            if 0 <= kept_ms < time.time() * 1000 - timestamp:
                raise InputError(
                    f"Topic {topic!r} keeps records for {kept_ms:,} ms, and would delete these at "
                    "once: their timestamps are the file's times, or else its row numbers. Set its "
                    "retention.ms to -1, or give a new --topic."
                )

    def _schema(self, source: int) -> dict[str, Any]:
        features = [
            {"name": name, "type": ["null", "string" if is_text else "double"], "default": None}
            for name, is_text in zip(self._names, self._layout.categorical, strict=True)
        ]
        name, features = ("Event", features) if source == EVENTS else ("Label", [])
        return {"type": "record", "name": name, "fields": _ROLE_FIELDS + features}

    def _encode(self, block: Block, source: int) -> list[bytes]:
        labels = block.heads["label"]
        fields = [
            columns.constant(self._headers[source], len(block)),
            columns.strings(block.ids.tolist()),
            columns.strings(block.keys.tolist()),
            columns.longs(block.heads["time"]),
            columns.nullable(columns.longs(labels), labels != NO_LABEL),
        ]
        features = zip(block.features.T, self._layout.categorical, strict=True)
        for cells, is_categorical in features if source == EVENTS else ():
            if is_categorical:
                codes, places = np.unique(cells, return_inverse=True)
                words = columns.strings([block.words.get(code, "") for code in codes.tolist()])
                parts = [part.take(places) for part in words]
            else:
                parts = columns.doubles(cells)
            fields.append(columns.nullable(parts, ~np.isnan(cells)))
        return columns.records(*fields)


def _refuse_foreign_schema(cluster: Cluster, topic: str) -> None:
    """Registering ours would change the subject for the topic's real producers and readers."""
    schema = cluster.registry.latest(f"{topic}-value")
    fields = schema.resolve(schema.root).get("fields", []) if schema else _ROLE_FIELDS
    if [field["name"] for field in fields[: len(_ROLES)]] != [*_ROLES.values()]:
        raise InputError(
            f"Topic {topic!r} has a schema that smoclust did not write, and a file's rows would "
            "not fit it. Give a new --topic."
        )


def field_names(names: Iterable[str]) -> tuple[str, ...]:
    """Column names as Avro allows them.

    >>> field_names(["unit price", "unit-price", "3pm", "id"])
    ('unit_price', 'unit_price_', '_3pm', 'id_')
    """
    taken = dict.fromkeys(_ROLES.values())
    for name in names:
        name = re.sub(r"[^A-Za-z0-9_]|^(?=[0-9]|$)", "_", name)
        while name in taken:
            name += "_"
        taken[name] = None
    return tuple(taken)[len(_ROLES) :]
