"""A generated market through real Kafka and Flink."""

import contextlib
import dataclasses

import numpy as np

from pipeline.job.embedded import embedded_job
from pipeline.job.prepare import prepare
from pipeline.kafka.cluster import Cluster
from pipeline.kafka.loading import Loader
from pipeline.kafka.reading import read_all
from pipeline.pumps.config import PumpConfig
from pipeline.stack.java import SHORT_LIVED_JVM
from pipeline.stack.local import local_stack
from pipeline.stack.processes import scratch_folder
from pipeline.terminal import say
from schemas.block import EVENTS, HEAD, LABELS, Block
from smoclust.layout import Layout
from smoclust.pumps.announcements import Alert
from smoclust.pumps.features import HOUR_MS
from smoclust.pumps.market import Market
from smoclust.steps import NO_LABEL

LAYOUT = Layout(("side", "price", "amount"), (True, False, False))
_FIELDS = {"symbol": "key", "time": "ts"}  # as the loader names them
_MOST_FAILURES = 2
_MOST_CHECKPOINTS = 120


def alerts_of_job(market: Market, seed: int, expected: int) -> list[Alert]:
    """What the job writes. It is given up on if `expected` alerts are long in coming."""
    with contextlib.ExitStack() as stack:
        say("Starting Kafka and a schema registry.")
        connection = stack.enter_context(local_stack()).connection
        cluster = Cluster(connection)
        say(f"Loading {len(market.trades.times):,} trades.")
        loader = Loader(cluster, "trades", LAYOUT, label_topic="announcements")
        loader.write([block_of(market)])
        options = {"checkpoint_interval": "1s", "java_options": SHORT_LIVED_JVM}
        sections = {
            "trades": {"topic": "trades", **_FIELDS},
            "announcements": {"topic": "announcements", **_FIELDS},
            "model": {"seed": seed},
            "job": {"state_dir": stack.enter_context(scratch_folder()), **options},
        }
        config = PumpConfig.model_validate(dict(connection) | sections)
        say("Starting Flink.")
        spec = prepare(config, cluster)
        spec = dataclasses.replace(spec, complete_until=loader.last_timestamp + HOUR_MS)
        job = stack.enter_context(embedded_job(config, spec, most_failures=_MOST_FAILURES))
        for _ in range(_MOST_CHECKPOINTS):
            job.await_checkpoint()
            if len(read_alerts(cluster, config)) >= expected:
                break
        job.await_checkpoint(2)
        return read_alerts(cluster, config)


def read_alerts(cluster: Cluster, config: PumpConfig) -> list[Alert]:
    alerts = [
        Alert(record["symbol"], round(1000 * record["time"].timestamp()), record["score"])
        for record in read_all(cluster, config.alert_topic)
    ]
    return sorted(alerts, key=lambda alert: (alert.time, alert.symbol))


def block_of(market: Market) -> Block:
    trades, (symbols, times) = market.trades, zip(*market.announcements, strict=True)
    heads = np.zeros(len(trades.times) + len(times), HEAD)
    heads["time"] = heads["log_time"] = np.append(trades.times, times)
    heads["source"] = np.repeat([EVENTS, LABELS], [len(trades.times), len(times)])
    heads["offset"], heads["label"] = np.arange(len(heads)), NO_LABEL
    keys = np.append(np.array(trades.names, object)[trades.keys], np.array(symbols, object))
    features = np.vstack([trades.values, np.zeros((len(times), len(LAYOUT)))])
    ids = heads["offset"].astype(str).astype(object)
    return Block(heads, keys, ids, features, {0.0: "sell", 1.0: "buy"}).in_merge_order()
