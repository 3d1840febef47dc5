"""The pump detector in `smoclust run`, on real Kafka and Flink."""

import polars as pl
import pytest

from pipeline.config.loading import load_config
from pipeline.kafka.cluster import Cluster
from pipeline.kafka.reading import read_all
from pipeline.pumps.alerts import iso
from pipeline.pumps.demo import read_alerts
from schemas.block import EVENTS, LABELS
from smoclust.pumps.market import generate_market
from tests.integration.commands import offspring, smoclust, started, wait_until
from tests.integration.topics import Topics
from tests.operators.pumps.topics import SCHEMAS, SPOILERS, topics_of
from tests.pipeline.pumps.markets import run_pumps, trade_frame, write_announcements

pytestmark = pytest.mark.integration

CONFIG = """
kafka.brokers = "{connection.kafka.brokers}"
registry.url = "{connection.registry.url}"
job.checkpoint_interval = "1s"
trades.topic = "trades"
announcements.topic = "announcements"
"""
TOPICS = {EVENTS: "trades", LABELS: "announcements"}


def test_the_job_gives_the_file_runs_alerts_across_a_killed_worker(tmp_path, connection):
    market = generate_market()
    trade_frame(market.trades).write_csv(tmp_path / "trades.csv")
    events, out = write_announcements(market.announcements, tmp_path / "e.csv"), tmp_path / "a.csv"
    run_pumps("detect", tmp_path / "trades.csv", "--events", events, "--alerts", out)
    expected = pl.read_csv(out).rows()

    (tmp_path / "job.toml").write_text(CONFIG.format(connection=connection))
    config = load_config(tmp_path / "job.toml")
    topics = Topics(tmp_path, connection, "trades", 2, SCHEMAS, TOPICS)
    # The second part begins within a pump. Its open transaction keeps the partitions from idling.
    middle, logs = market.announcements[6].time + 20_000, topics_of(market)
    parts = [
        topics.begin(
            {at: [e for e in log if (e[0] > middle) == is_later] for at, log in logs.items()}
        )
        for is_later in (False, True)
    ]

    def alerts():
        return [(s, iso(t), score) for s, t, score in read_alerts(Cluster(connection), config)]

    parts[0].commit_transaction()
    assert "trades" in smoclust(tmp_path, "check", "job.toml").stdout
    with started(tmp_path, "run", "job.toml") as process:
        wait_until(lambda: "Running" in process.said() and len(alerts()) >= 2, process)
        assert len(alerts()) < len(expected)
        offspring(process, "beam_boot")[0].kill()
        parts[1].commit_transaction()
        wait_until(lambda: len(alerts()) >= len(expected), process)
    assert "Resuming from the last checkpoint" in process.said()
    assert alerts() == expected
    assert len([*read_all(Cluster(connection), "trades.dead-letters")]) == len(SPOILERS)
