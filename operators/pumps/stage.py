"""The last stage: merge trades and announcements, run the detector, and encode its alerts."""

import json
from collections import Counter
from typing import NamedTuple

import fastavro
import numpy as np

from operators.sent import Sent
from operators.shelf import Changes, Stored
from operators.spec import JobSpec
from operators.stage import Stage
from schemas import columns, wire
from schemas.block import EVENTS, Block
from schemas.decoder import Messages
from schemas.outputs import Outgoing, output_schema
from smoclust.pumps.announcements import Alert, Announcement
from smoclust.pumps.bursts import CHUNK_MS
from smoclust.pumps.chunking import Events
from smoclust.pumps.detector import Detector
from smoclust.pumps.features import DAY_MS, MINUTE_MS, SIDES, is_usable

PUMP_ALERT = "pump_alert"
_DETECTOR, _TIMING = "detector", "timing"
_MOST_LOGGED_RECORDS = 200_000
_MOST_AHEAD_MS, _MOST_NOTICE_MS = 5 * MINUTE_MS, 30 * DAY_MS
# Each unit's times from 1973 on lie below the next unit's.
_SECONDS_BELOW, _MICROSECONDS_FROM, _NANOSECONDS_FROM = 10**11, 10**14, 10**17


class Timing(NamedTuple):
    max_delay_ms: int
    """How long after its end, in log time, a chunk stays open."""
    wait_ms: int
    """How long a burst waits for an announcement."""


class PumpStage(Stage):
    """Log time is the clock. A trade's own time only picks its chunk, among those still open."""

    def __init__(self, timing: Timing, spec: JobSpec, index: int, stored: Stored) -> None:
        super().__init__(spec, spec.lanes, stored)
        self._spec, self._wanted_timing = spec, timing
        # A log is replayed with the timing that it was written under. A new one starts at a save.
        self._timing = Timing(*json.loads(saved)) if (saved := stored(_TIMING)) else timing
        learns = not spec.settings.learning.paused
        self._detector = Detector(spec.settings.model.seed, self._timing.wait_ms, learns)
        if saved := stored(_DETECTOR):
            self._detector.restore(saved)
        self._encoder = spec.encoder()
        self._schema = fastavro.parse_schema(output_schema(PUMP_ALERT))
        self._logged_records = 0

    def _act(self, due: Block | None) -> Sent:
        sent = Sent()
        if due:
            self._logged_records += len(due)
            is_trade = due.heads["source"] == EVENTS
            self._add_trades(due[is_trade], sent)
            self._add_announcements(due[~is_trade], sent)
        if alerts := self._detector.advance(self.log_time - self._timing.max_delay_ms):
            sent.messages.append(self._encode(alerts))
        sent.counts += self._detector.take_counts()
        return sent

    def _add_trades(self, block: Block, sent: Sent) -> None:
        times, values = _milliseconds(block.heads["time"]), block.features.copy()
        codes, places = np.unique(values[:, 0], return_inverse=True)
        words = (block.words.get(code, "").strip().lower() for code in codes.tolist())
        values[:, 0] = np.array([SIDES.get(word, np.nan) for word in words])[places]
        log_times, closes = block.heads["log_time"], (times // CHUNK_MS + 1) * CHUNK_MS
        problems = {
            "The side is neither buy nor sell.": np.isnan(values[:, 0]),
            "The price or the amount is out of range.": ~is_usable(values[:, 1:]).all(axis=1),
            "The time is more than 5 minutes after the message's Kafka timestamp.": (
                times > log_times + _MOST_AHEAD_MS
            ),
            "The trade came after its chunk had closed. Raise trades.max_delay or, to load "
            "history, send it in time order with each trade's time as the Kafka timestamp.": (
                closes + self._timing.max_delay_ms <= log_times
            ),
        }
        is_sound = self._sift(block, sent, problems)
        self._detector.add(Events.of(block.keys.tolist(), times, values).take(is_sound))
        sent.counts["events"] += int(is_sound.sum())

    def _add_announcements(self, block: Block, sent: Sent) -> None:
        times, arrivals = _milliseconds(block.heads["time"]), block.heads["log_time"]
        problem = "The time is more than 30 days after the message's Kafka timestamp."
        is_sound = self._sift(block, sent, {problem: times - arrivals > _MOST_NOTICE_MS})
        for row in np.flatnonzero(is_sound).tolist():
            announcement = Announcement(block.keys[row], int(times[row]))
            self._detector.announce(announcement, int(arrivals[row]))
        sent.counts["labels"] += int(is_sound.sum())

    def _sift(self, block: Block, sent: Sent, problems: dict[str, np.ndarray]) -> np.ndarray:
        """Make a dead letter of each record's first problem, and say which records have none."""
        is_sound = np.ones(len(block), bool)
        for detail, is_wrong in problems.items():
            heads = block.heads[is_sound & is_wrong]
            is_sound &= ~is_wrong
            sent.counts += Counter(dead_letters_field=len(heads))
            for partition in np.unique(heads["partition"]).tolist():
                offsets = heads["offset"][heads["partition"] == partition]
                topic = self._spec.topics[int(heads["source"][0])].topic
                messages = Messages(partition, offsets, offsets, [None] * len(offsets))
                letters = dict.fromkeys(range(len(offsets)), wire.Problem("field", detail))
                if self._encoder:
                    sent.messages.append(
                        self._encoder.dead_letters(topic, messages, letters, False)
                    )
        return is_sound

    def _encode(self, alerts: list[Alert]) -> Outgoing:
        topic, schema_id = self._spec.destinations[PUMP_ALERT]
        bodies = (columns.encode_one(self._schema, alert._asdict()) for alert in alerts)
        keys = [alert.symbol.encode() for alert in alerts]
        return Outgoing(topic, keys, [wire.header(schema_id) + body for body in bodies])

    def _wants_saving(self) -> bool:
        return self._logged_records >= _MOST_LOGGED_RECORDS or self._timing != self._wanted_timing

    def _save(self) -> Changes:
        self._logged_records, self._timing = 0, self._wanted_timing
        self._detector.wait_ms = self._timing.wait_ms
        return {_DETECTOR: self._detector.to_bytes(), _TIMING: json.dumps(self._timing).encode()}


def _milliseconds(times: np.ndarray) -> np.ndarray:
    """Plain numbers may count seconds, milliseconds, microseconds or nanoseconds."""
    times = times.clip(0)
    units = [times < _SECONDS_BELOW, times >= _NANOSECONDS_FROM, times >= _MICROSECONDS_FROM]
    return np.select(units, [times * 1000, times // 10**6, times // 1000], times)
