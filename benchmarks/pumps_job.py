"""The pump detector's job on real Kafka, measured as job_speed does: python -m benchmarks.pumps_job

It writes only alerts, so every thousandth trade is spoilt, and its dead letter marks the progress.
"""

import numpy as np

from benchmarks.job_speed import measure_second_half, print_header, print_row
from pipeline.kafka.cluster import Cluster
from pipeline.kafka.loading import Loader
from pipeline.pumps.demo import LAYOUT, block_of
from pipeline.stack.local import local_stack
from pipeline.stack.processes import interrupt_on_termination, scratch_folder
from schemas.block import EVENTS
from smoclust.pumps.market import generate_market

SYMBOLS, DAYS, MARK_EVERY = 50, 60, 1_000
CONFIG = """
kafka.brokers = "{connection.kafka.brokers}"
registry.url = "{connection.registry.url}"
trades = {{ topic = "trades", symbol = "key", time = "ts" }}
"""


def main():
    interrupt_on_termination()
    market = block_of(generate_market(SYMBOLS, DAYS))
    trades = market[market.heads["source"] == EVENTS]
    trades.features[::MARK_EVERY, LAYOUT.names.index("side")] = np.nan
    halves = [trades[: len(trades) // 2]], [trades[len(trades) // 2 :]]
    print_header()
    with local_stack() as stack, scratch_folder() as folder:
        connection, marks = stack.connection, len(trades) // MARK_EVERY
        (folder / "job.toml").write_text(CONFIG.format(connection=connection))
        loader = Loader(Cluster(connection), "trades", LAYOUT, partitions=4)
        taken = measure_second_half(
            connection, loader, halves, "trades.dead-letters", marks, folder
        )
    print_row(
        f"Trades of {SYMBOLS} symbols",
        "smoclust",
        taken._replace(records=taken.records * MARK_EVERY),
    )


if __name__ == "__main__":
    main()
