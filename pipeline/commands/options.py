"""Flags that several commands share, in groups."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Offer each field of a command's dataclass parameters as a flag of its own."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: parameter.annotation
        for name, parameter in parameters.items()
        if dataclasses.is_dataclass(parameter.annotation)
    }
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}
    spread = [
        flag.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for flag in (fields[name].values() if name in groups else [parameter])
    ]

    @functools.wraps(command)
    def gather(**flags: Any) -> None:
        made = {name: groups[name](**{f: flags.pop(f) for f in fields[name]}) for name in groups}
        command(**flags, **made)

    gather.__signature__ = inspect.Signature(spread)  # type: ignore[attr-defined]
    gather.__annotations__ = {flag.name: flag.annotation for flag in spread}
    return gather


AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Report = Annotated[
    Path | None, Option(metavar="OUT.html", help="Write a report, as one offline page.")
]


@dataclass(frozen=True)
class ResultOptions:
    json: AsJson = False
    predictions: Annotated[
        Path | None, Option(metavar="OUT.csv", help="Write row,key,score,prediction.")
    ] = None
    report: Report = None
