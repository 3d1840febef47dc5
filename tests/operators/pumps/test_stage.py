import io
from collections import Counter
from pathlib import Path

import fastavro
import numpy as np
import pytest

from operators.intake import Intake
from operators.keeper import SCORING, Keeper, MemoryStore
from operators.parcel import Lane
from operators.spec import JobSpec
from operators.warm import warm_up
from pipeline.config.loading import load_config
from schemas.decoder import Messages
from schemas.outputs import Destination, output_schema
from smoclust.errors import InputError
from smoclust.pumps.detector import Detector
from smoclust.pumps.market import generate_market
from tests.operators.pumps.topics import SCHEMAS, SPOILERS, topics_of
from tests.schemas.messages import framed, lookup

EXAMPLE = Path(__file__).parents[3] / "examples" / "pumps.toml"
MARKET = generate_market(2, 3)


def run_job(topics, batches):
    """Partitions take turns, and the stage crashes after every batch."""
    config = load_config(EXAMPLE)
    lanes = dict.fromkeys(Lane(*lane) for lane in topics)
    destinations = {kind: Destination(kind, 1) for kind in config.output_topics}
    spec = JobSpec(config.settings, config.events, config.label_topic, lanes, destinations)
    spec = config.completed(spec)
    warm_up(spec)
    intake, store, everything = Intake(spec, lookup(SCHEMAS)), MemoryStore(), []
    progress = {lane: spec.progress_at_start(lane) for lane in lanes}

    def pass_on(sent, saves=False):
        keeper = Keeper(spec, SCORING, 0, store)
        everything.extend([sent, *keeper.accept(sent.parcels[0].to_bytes())])
        if saves:
            keeper.save()

    for turn in range(batches):
        for lane, log in topics.items():
            offsets = np.array_split(np.arange(len(log)), batches)[turn]
            if len(offsets):
                timestamps, values = zip(*(log[at] for at in offsets), strict=True)
                bodies = [framed(lane[0], SCHEMAS[lane[0]], value) for value in values]
                messages = Messages(lane[1], offsets, np.array(timestamps), bodies)
                pass_on(intake.read(lane[0], messages, progress[lane]), saves=turn % 2)
    for lane in lanes:
        progress[lane].finish(len(topics[lane]), 2 * 10**12)
        pass_on(intake.announce(lane, progress[lane]))

    written = {kind: [] for kind in destinations}
    for kind, _, values in (batch for sent in everything for batch in sent.messages):
        bodies = (io.BytesIO(value[5:]) for value in values)
        written[kind] += [fastavro.schemaless_reader(b, output_schema(kind)) for b in bodies]
    return written, sum((sent.counts for sent in everything), Counter())


@pytest.mark.parametrize("batches", [1, 9])
def test_untidy_topics_and_crashes_give_the_alerts_of_the_file(batches):
    topics = topics_of(MARKET)
    written, counts = run_job(topics, batches)
    alerts = [
        (a["symbol"], 1000 * a["time"].timestamp(), a["score"]) for a in written["pump_alert"]
    ]
    assert alerts == Detector().run([MARKET.trades], MARKET.announcements)
    assert alerts != Detector().run([MARKET.trades], [])

    spoilt = [topics[0, d["partition"]][d["offset"]][1] for d in written["dead_letter"]]
    assert len(spoilt) == counts["dead_letters_field"] == len(SPOILERS)
    assert all(any(value | spoiler == value for spoiler in SPOILERS) for value in spoilt)
    assert counts["events"] - counts["trades_repeated"] == len(MARKET.trades.times)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("[model]\nbuckets = 4", "model.buckets does not apply"),
        ("[drift]\nenabled = true", "drift.enabled does not apply"),
        ('dead_letters = "announcements"', "announcements.topic is also"),
    ],
)
def test_a_setting_that_would_do_nothing_or_harm_is_refused(tmp_path, extra, message):
    (tmp_path / "job.toml").write_text(EXAMPLE.read_text() + extra)
    with pytest.raises(InputError, match=message):
        load_config(tmp_path / "job.toml")


def test_a_stored_config_is_read_back():
    config = load_config(EXAMPLE)
    again = config.model_validate(config.as_given(config.model_dump(mode="json")))
    assert (again.trades, again.settings, again.job) == (config.trades, config.settings, config.job)
