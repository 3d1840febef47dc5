"""`smoclust replay`."""

import json
import shlex
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from pipeline.commands.options import AsJson, Report
from pipeline.commands.services import kafka_command
from pipeline.terminal import say


@kafka_command()
def replay(
    configs: Annotated[
        list[Path], Argument(metavar="CONFIG...", help="Several are compared in one pass.")
    ],
    since: Annotated[
        str | None,
        Option("--from", metavar="TIME", help="2026-03-01, 2026-03-01T12:00+01:00, or 30d ago."),
    ] = None,
    until: Annotated[
        str | None, Option("--to", metavar="TIME", help="Not included. Default: the topics' end.")
    ] = None,
    offsets: Annotated[
        list[str] | None,
        Option(metavar="[PARTITION:]FROM-TO", help="Offsets of the events, in place of times."),
    ] = None,
    method: Annotated[
        list[str] | None, Option(metavar="NAME", help="In place of the config's. Repeatable.")
    ] = None,
    live: Annotated[
        bool, Option("--live", help="Also judge what the first config's job really wrote.")
    ] = False,
    only_live: Annotated[bool, Option("--only-live", help="Judge that, and run no model.")] = False,
    engine: Annotated[
        Literal["local", "flink"], Option(help="flink runs on cluster.url, or else embedded.")
    ] = "local",
    processes: Annotated[
        int | None, Option(min=1, max=256, metavar="N", help="Default: one for each core.")
    ] = None,
    accept_gaps: Annotated[
        bool, Option("--accept-gaps", help="Go on although retention has eaten into the range.")
    ] = False,
    as_json: AsJson = False,
    predictions: Annotated[
        Path | None, Option(metavar="OUT.csv", help="Write every prediction, with its label.")
    ] = None,
    alerts: Annotated[
        Path | None, Option(metavar="OUT.jsonl", help="Write the drift alerts, one a line.")
    ] = None,
    report: Report = None,
    save_backfill: Annotated[
        Path | None, Option(metavar="DIR", help="Save the state, for run or deploy --backfill.")
    ] = None,
) -> None:
    """Run a range of the topics as the job would, and judge it. Leaves the live job alone."""
    from pipeline.files.writing import check_outputs
    from pipeline.replay.ranges import Range
    from pipeline.replay.replay import Request, replay
    from pipeline.replay.results import told
    from pipeline.replay.runs import load_runs

    check_outputs([predictions, alerts, report], inputs=configs)
    request = Request(
        load_runs(configs, method or ()),
        Range.parse(since, until, offsets or ()),
        on_flink=engine == "flink",
        live=live,
        only_live=only_live,
        processes=processes,
        accept_gaps=accept_gaps,
        predictions=predictions,
        alerts=alerts,
        report=report,
        backfill=save_backfill,
    )
    summary = replay(request)
    print(json.dumps(summary, indent=2) if as_json else told(summary))
    if save_backfill:
        command = shlex.join(["smoclust", "run", str(configs[0]), "--backfill", str(save_backfill)])
        say(f"Saved the backfill. Go on with: {command}")
