"""The commands' rates beside the library's on the same rows: python -m benchmarks.command_speed

Rates are rows per CPU-second of a command and its workers, with its start-up and without the
broker. The library's counts only one model's scoring and learning.
"""

import argparse
import dataclasses
import gzip
import time

import arff
import fastavro
import polars as pl

from benchmarks.job_topics import PARTITIONS, config_text
from benchmarks.processes import cost_of
from benchmarks.study_page import table
from benchmarks.workloads import CASES, Workload
from pipeline.files.writing import write_csv
from pipeline.stack.local import local_stack
from pipeline.stack.processes import interrupt_on_termination, scratch_folder
from smoclust.methods import new_learner
from smoclust.pumps.market import generate_market
from smoclust.steps import LEARN, SCORE, make_steps
from tests.pipeline.pumps.markets import trade_frame, write_announcements

SMALL_ROWS = 2_000


def library_rate(workload, rows):
    workload = dataclasses.replace(workload, features=workload.used_features or workload.features)
    for count in (SMALL_ROWS, rows):  # the first round loads the kernels
        model, seconds = new_learner(workload.method, workload.layout, 1), 0.0
        for events in workload.stretches(0, count):
            steps, started = make_steps(SCORE | LEARN, events.heads["label"]), time.process_time()
            model.run(events.features, steps)
            seconds += time.process_time() - started
    return rows / seconds


def costs_of_commands(connection, folder, name, workload, rows):
    """Of a file that is evaluated and loaded, and of its topic that is replayed and printed."""
    with (folder / "stream.csv").open("wb") as file:
        write_csv(workload.frames(rows), file)
    (folder / "job.toml").write_text(config_text(connection, name, workload))
    flags = ["--features", ",".join(workload.layout.names[: workload.used_features])]
    flags += ["--label-wait", f"{workload.wait_ms}ms"] if workload.late_labels else []
    commands = {
        "evaluate": ["stream.csv", "--method", workload.method, *flags],
        "produce": ["stream.csv", "--config", "job.toml", "--partitions", PARTITIONS],
        "replay": ["job.toml", "--processes", 1],
        "tail": [name, "--config", "job.toml"],
    }
    return {command: cost_of(folder, command, *flags) for command, flags in commands.items()}


def shapes(connection, folder, options):
    lines = []
    for case in options.cases:
        title, workload = CASES[case]
        rows = workload.scaled(options.rows)
        costs_of_commands(connection, folder, f"warm-{case}", workload, SMALL_ROWS)
        costs = costs_of_commands(connection, folder, case, workload, rows)
        library = library_rate(workload, rows)
        rates = {command: rows / cost.cpu_seconds for command, cost in costs.items()}
        shares = {
            command: f" ({rates[command] / library:.0%})" for command in ("evaluate", "replay")
        }
        cells = [f"{rate:,.0f}{shares.get(command, '')}" for command, rate in rates.items()]
        lines.append([title, f"{rows:,}", f"{library:,.0f}", *cells])
    return table(["Workload", "Rows", "Library", *(f"`{name}`" for name in costs)], lines)


def sizes(connection, folder, options):
    """Seconds and peak memory, from a small input to ten times the usual one."""
    lines = []
    for rows in (SMALL_ROWS, options.rows, 10 * options.rows):
        costs = costs_of_commands(connection, folder, f"size-{rows}", Workload(), rows)
        costs["evaluate --report"] = cost_of(folder, "evaluate", "stream.csv", "--report", "r.html")
        cells = [f"{cost.seconds:.1f} s, {cost.megabytes:,.0f} MB" for cost in costs.values()]
        lines.append([f"{rows:,}", *cells, f"{(folder / 'r.html').stat().st_size / 1e6:.1f} MB"])
    return table(["Rows", *(f"`{name}`" for name in costs), "The report"], lines)


def formats(_, folder, options):
    frame = pl.concat(Workload().frames(options.rows // 2))
    kinds = {pl.Float64: "double", pl.String: "string", pl.Int64: "long", pl.Int8: "int"}
    fields = [{"name": name, "type": kinds[kind]} for name, kind in frame.schema.items()]
    attributes = [(f["name"], "STRING" if f["type"] == "string" else "REAL") for f in fields]
    schema = {"type": "record", "name": "Row", "fields": fields}
    content = {"relation": "stream", "attributes": attributes, "data": frame.rows()}
    writers = {
        "CSV": frame.write_csv,
        "CSV, gzipped": lambda file: file.write(gzip.compress(frame.write_csv().encode(), 1)),
        "CSV with decimal commas": lambda file: frame.write_csv(
            file, separator=";", decimal_comma=True
        ),
        "Parquet": frame.write_parquet,
        "JSON Lines": frame.write_ndjson,
        "Avro": lambda file: fastavro.writer(file, schema, frame.iter_rows(named=True)),
        "ARFF": lambda file: file.write(arff.dumps(content).encode()),
        "xlsx": frame.write_excel,
    }
    lines = []
    for name, write in writers.items():
        with (folder / "stream").open("wb") as file:
            write(file)
        cost = cost_of(folder, "evaluate", "stream")
        lines.append([name, f"{len(frame) / cost.cpu_seconds:,.0f}", f"{cost.megabytes:,.0f} MB"])
    return table([f"`evaluate` on {len(frame):,} rows of", "Rate", "Peak memory"], lines)


def others(connection, folder, options):
    """The remaining commands. Each runs twice, and the first loads or compiles its kernels."""
    costs_of_commands(connection, folder, "others", Workload(1_000), options.rows)
    cost_of(folder, "evaluate", "stream.csv", "--save-model", "keys.model")
    market = generate_market(25, 60)
    trades = len(market.trades.times)
    trade_frame(market.trades).write_csv(folder / "trades.csv")
    write_announcements(market.announcements, folder / "events.csv")
    commands = {
        "`--help`": "--help",
        "`demo`": "demo",
        "`init`": "init others --config job.toml -o -",
        "`check`": "check job.toml",
        "`generate`, 200,000 rows and their test sets": "generate StaticIm1_Move7 --out g.csv",
        "`audit` of those rows": "audit g.csv",
        "`inspect`, 1,000 keys": "inspect keys.model",
        f"`pumps detect`, {trades:,} trades": "pumps detect trades.csv --events events.csv",
    }
    lines = []
    for title, command in commands.items():
        _, cost = (cost_of(folder, *command.split()) for _ in range(2))
        lines.append([title, f"{cost.seconds:.2f} s", f"{cost.megabytes:,.0f} MB"])
    return table(["Command", "Time", "Peak memory"], lines)


def main():
    parts = {part.__name__: part for part in (shapes, sizes, formats, others)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*parts], help=f"of {', '.join(parts)}")
    parser.add_argument("--cases", nargs="+", default=[*CASES], choices=CASES, help="for shapes")
    parser.add_argument("--rows", type=int, default=1_000_000, help="at 5 features")
    options = parser.parse_args()
    interrupt_on_termination()
    with scratch_folder() as folder, local_stack() as stack:
        for name in options.parts:
            print(parts[name](stack.connection, folder, options), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
