"""`smoclust inspect`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pipeline.commands.options import AsJson
from pipeline.terminal import say


def inspect(
    models: Annotated[
        Path, Argument(metavar="MODELS", help="A model file, or the folder of a backfill.")
    ],
    key: Annotated[str | None, Option(help="Show this key's model. Default: list them.")] = None,
    pooled: Annotated[
        bool, Option("--pooled", help="Show the model that new keys start from.")
    ] = False,
    export: Annotated[
        Path | None,
        Option(metavar="OUT", help="Write the model for from_bytes, or all as a model file."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show what a stored model has learned, or export it for the library."""
    from pipeline.files.writing import check_outputs, output_file
    from pipeline.inspection.facts import inspect_models
    from pipeline.inspection.text import describe

    check_outputs([export], inputs=[*models.iterdir()] if models.is_dir() else [models])
    facts, data = inspect_models(models, key, pooled)
    if export:
        with output_file(export) as file:
            file.write(data)
        what = "every model, as a model file," if "keys" in facts else "the model"
        say(f"Wrote {what} to {export}.")
    print(json.dumps(facts, indent=2) if as_json else describe(facts))
