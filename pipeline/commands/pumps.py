"""`smoclust pumps`."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from pipeline.commands.options import AsJson, grouped
from pipeline.commands.services import kafka_command
from pipeline.pumps.options import Grid, Spelling
from pipeline.terminal import say

pumps = Typer(help="Detect pump-and-dumps in trades.", no_args_is_help=True, rich_markup_mode=None)

_Trades = Annotated[
    Path,
    Argument(metavar="TRADES", help="A file or folder: symbol, timestamp, side, price, amount."),
]
_EVENTS = Option(metavar="FILE", help="The announcements: symbol, announced_at.")
_Seed = Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="Seeds all that is random.")]


@pumps.command()
@grouped
def detect(
    *,
    trades: _Trades,
    events: Annotated[Path | None, _EVENTS] = None,
    alerts: Annotated[
        Path | None, Option(metavar="OUT.csv", help="Write symbol,time,score. Default: print.")
    ] = None,
    dead_letters: Annotated[
        Path | None, Option(metavar="OUT.csv", help="Write file,row,reason of unusable trades.")
    ] = None,
    as_json: AsJson = False,
    seed: _Seed = 1,
    spelling: Spelling,
) -> None:
    """Run the online detector over trades in time order, and score its alerts."""
    from pipeline.files.writing import check_outputs
    from pipeline.pumps.alerts import account, alert_lines, write_alerts, write_dead_letters
    from pipeline.pumps.reading import TradeFiles, read_announcements, trade_files
    from smoclust.pumps.announcements import judge
    from smoclust.pumps.detector import Detector

    files = trade_files(trades, skip=events)
    check_outputs([alerts, dead_letters], [*files, events])
    announcements = read_announcements(events, spelling) if events else []
    detector = Detector(seed)
    with TradeFiles(files, spelling, announcements) as stored:
        raised = detector.run(stored.batches_with_progress(), announcements)
    if alerts:
        write_alerts(raised, alerts)
    elif not as_json:
        print(alert_lines(raised), end="")
    if dead_letters:
        write_dead_letters(stored.dead_letters, dead_letters)
    summary = {
        "trades": stored.count,
        "repeated": detector.take_counts()["trades_repeated"],
        "dead_letters": sum(map(len, stored.dead_letters)),
        **judge(raised, announcements),
    }
    print(json.dumps(summary, indent=2) if as_json else account(summary))


@pumps.command()
@grouped
def study(
    *,
    trades: _Trades,
    events: Annotated[Path, _EVENTS],
    grid: Grid,
    as_json: AsJson = False,
    seed: _Seed = 1,
    spelling: Spelling,
) -> None:
    """Repeat the study of Fantazzini and Xiao, also with whole pumps held out."""
    from pipeline.pumps.reading import TradeFiles, read_announcements, trade_files
    from pipeline.pumps.study.run import run_study
    from pipeline.pumps.study.tables import study_tables

    grid.choices()
    announcements = read_announcements(events, spelling)
    with TradeFiles(trade_files(trades, skip=events), spelling, announcements) as stored:
        result = run_study(stored, announcements, grid, seed)
    print(json.dumps(result, indent=2) if as_json else study_tables(result))


@pumps.command()
def demo(
    chart: Annotated[
        Path, Option(metavar="OUT.png", help="Price, volume and alerts, as PNG, SVG or PDF.")
    ] = Path("pumps.png"),
    flink: Annotated[bool, Option(help="Use Kafka and Flink, or run the detector alone.")] = True,
    seed: _Seed = 1,
) -> None:
    """Stream generated trades through Kafka and the Flink job, and chart the alerts."""
    from pipeline.files.writing import check_outputs, output_file, picture_format
    from pipeline.pumps.alerts import account, alert_lines
    from pipeline.pumps.chart import draw_market
    from smoclust.pumps.announcements import judge
    from smoclust.pumps.detector import Detector
    from smoclust.pumps.market import generate_market

    chart_format = picture_format(chart)
    check_outputs([chart])
    market = generate_market(seed=seed)
    alerts = expected = Detector(seed).run([market.trades], market.announcements)
    if flink:
        with kafka_command():
            from pipeline.pumps.demo import alerts_of_job

            alerts = alerts_of_job(market, seed, len(expected))
    summary = {"trades": len(market.trades.times), **judge(alerts, market.announcements)}
    print(alert_lines(alerts) + account(summary))
    with output_file(chart) as file:
        draw_market(market, alerts, file, chart_format)
    say(f"Drew {chart}.")
    if alerts != expected:
        sys.exit("The job's alerts differ from those of the detector run alone.")
    if flink:
        print("The job's alerts equal those of the detector run alone.")
