"""`smoclust generate`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pipeline.commands.options import grouped
from pipeline.commands.services import Services, kafka_command
from pipeline.terminal import say
from smoclust.errors import InputError

if TYPE_CHECKING:
    from smoclust.streams import Stream

Dims = Annotated[int, Option(help="A scenario's number of features: 2 or 5.")]
RowCount = Annotated[
    int | None,
    Option(help="A scenario's length: 200,000, or 30,000 loans. It drifts from 35% to 50% of it."),
]
HoldoutEvery = Annotated[int, Option(help="The rows between test sets. 0 makes none.")]


@grouped
def generate(
    *,
    scenario: Annotated[
        str, Argument(metavar="SCENARIO", help="Such as StaticIm1_Move7 or Im10+Rare60; or loans.")
    ],
    out: Annotated[
        Path | None,
        Option(
            "--out",
            "-o",
            metavar="OUT.csv[.gz]",
            help="The test sets go to OUT.holdout.csv[.gz]. Default: the stream alone, printed.",
        ),
    ] = None,
    dims: Dims = 5,
    seed: Annotated[int, Option(help="Fixes the rows, and the shapes that they fall in.")] = 1,
    rows: RowCount = None,
    holdout_every: HoldoutEvery = 500,
    topic: Annotated[
        str | None, Option(metavar="NAME", help="Write to Kafka. Default: the config's topic.")
    ] = None,
    services: Services,
) -> None:
    """Make an imbalanced stream that drifts in a known way."""
    from pipeline.files import writing
    from smoclust import streams

    writing.check_outputs([out])
    if out and Path(out.name.lower().removesuffix(".gz")).suffix not in ("", ".csv", ".txt"):
        raise InputError(f"Streams are written as CSV. Name {out} with .csv or .csv.gz.")
    every = holdout_every if out and (out.is_file() or not out.exists()) else 0
    stream = streams.generate(scenario, dims=dims, seed=seed, rows=rows, holdout_every=every)
    to_kafka = topic or services != Services()
    if to_kafka:
        _produce(stream, services, topic)
    if out:
        writing.write_stream(stream, out)
        tests = f", and test sets to {writing.holdout_path(out)}" if stream.holdout else ""
        say(f"Wrote {len(stream.labels):,} rows to {out}{tests}.")
    elif not to_kafka:
        writing.write_csv(writing.stream_frames(stream), sys.stdout.buffer)


@kafka_command()
def _produce(stream: "Stream", services: Services, topic: str | None) -> None:
    from pipeline.config.loading import load_config
    from pipeline.files.events import events_of
    from pipeline.kafka.produce import produce_events

    if services.config and not topic:
        topic = load_config(services.config).events.topic
    with events_of(stream) as events:
        produce_events(events, services.connection(), topic or "events")
