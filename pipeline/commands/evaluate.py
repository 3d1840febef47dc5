"""`smoclust evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pipeline.commands.options import ResultOptions, grouped
from pipeline.evaluation.options import ModelOptions
from pipeline.files.columns import Columns


@grouped
def evaluate(
    file: Annotated[
        Path, Argument(metavar="FILE", help="CSV, TSV, Parquet, JSON Lines, Avro, ARFF or xlsx.")
    ],
    columns: Columns,
    model: ModelOptions,
    results: ResultOptions,
    alerts: Annotated[
        Path | None, Option(metavar="OUT.jsonl", help="Write the drift alerts, one a line.")
    ] = None,
    holdout: Annotated[
        Path | None,
        Option(metavar="FILE", help="Test sets: rows whose step is n are predicted after n rows."),
    ] = None,
    save_model: Annotated[
        Path | None, Option(metavar="OUT", help="Write the models as they stand at the end.")
    ] = None,
) -> None:
    """Score each row of a file, then learn it, as the job would. Needs no Kafka or Java."""
    from pipeline.evaluation.account import print_summary
    from pipeline.evaluation.evaluation import evaluate_file

    summary = evaluate_file(
        file,
        columns,
        model,
        holdout=holdout,
        predictions=results.predictions,
        alerts=alerts,
        save_model=save_model,
        report=results.report,
    )
    print_summary(summary, results.json)
