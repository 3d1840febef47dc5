"""`smoclust compare`."""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from pipeline.commands.generate import Dims, HoldoutEvery, RowCount
from pipeline.commands.options import AsJson, Report, grouped
from pipeline.evaluation.options import LabelOptions, ModelOptions
from pipeline.files.columns import Columns
from pipeline.terminal import say
from smoclust.errors import InputError

Measure = Literal[
    "holdout_gmean",
    "gmean",
    "faded_gmean",
    "recall",
    "specificity",
    "precision",
    "auc",
    "average_precision",
    "h_measure",
    "brier",
]


@grouped
def compare(
    *,
    streams: Annotated[
        list[str],
        Argument(metavar="STREAM...", help="Files, or scenarios such as StaticIm1_Move7_2d."),
    ],
    methods: Annotated[
        list[str] | None,
        Option(
            "--methods",
            "--method",
            metavar="A,B",
            help="Names, all (the default) or published. Parameters: oob-d+detector=adwin.",
        ),
    ] = None,
    seeds: Annotated[int, Option(min=1, max=1000, help="Run seeds 1 to this.")] = 5,
    measure: Annotated[
        Measure | None, Option(help="Default: holdout_gmean, or gmean without test sets.")
    ] = None,
    out: Annotated[
        Path, Option(metavar="FOLDER", help="Keeps finished runs, the JSON and the picture.")
    ] = Path("comparison"),
    as_json: AsJson = False,
    report: Report = None,
    jobs: Annotated[int | None, Option(min=1, help="Processes. Default: one a core.")] = None,
    dims: Dims = 5,
    rows: RowCount = None,
    holdout_every: HoldoutEvery = 500,
    columns: Columns,
    labels: LabelOptions,
) -> None:
    """Rank methods over streams and seeds. Run it again to go on after an interruption."""
    from pipeline.compare.page import comparison_page
    from pipeline.compare.picture import draw_comparison
    from pipeline.compare.runs import Run, find_methods, run_all
    from pipeline.compare.sources import find_sources
    from pipeline.compare.statistics import summarise
    from pipeline.compare.table import comparison_table
    from pipeline.files.writing import check_outputs
    from pipeline.report.page import write_page

    check_outputs([report], [Path(name) for name in streams if Path(name).is_file()])
    chosen = find_methods(methods or ["all"])
    sources = find_sources(streams, columns, dims, rows, holdout_every)
    # Refuses flags for late labels where no stream has any.
    ModelOptions(**vars(labels)).settings(any(source.has_label_times for source in sources))
    runs = [
        Run(source, seed, method, labels)
        for source in sources
        for seed in range(1, seeds + 1)
        for method in chosen
    ]
    try:
        out.mkdir(parents=True, exist_ok=True)
        (out / "runs.jsonl").touch()
    except OSError as error:
        raise InputError(f"Cannot write in {out}: {error.strerror}. Give another --out.") from None
    comparison = summarise(run_all(runs, out / "runs.jsonl", jobs), measure)
    text = json.dumps(comparison, indent=2)
    (out / "comparison.json").write_text(text + "\n")
    draw_comparison(comparison).savefig(out / "comparison.png", dpi=130)
    if report:
        write_page(report, comparison_page(comparison))
    print(text if as_json else comparison_table(comparison))
    say(f"Wrote comparison.json and comparison.png in {out}.")
