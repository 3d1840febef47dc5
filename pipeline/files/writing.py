"""The files that commands write."""

import contextlib
import errno
import gzip
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import polars as pl

from smoclust.errors import InputError
from smoclust.streams import Stream

_ROWS_PER_WRITE = 100_000


@contextlib.contextmanager
def output_file(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that takes the place of `path` only once it is whole. `.gz` compresses it."""
    is_device = path.exists() and not path.is_file()
    final = path if is_device else path.resolve()
    target = path if is_device else final.with_name(f".{final.name}.{os.getpid()}.part")
    try:
        file: Any = target.open("wb")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    try:
        with file, contextlib.ExitStack() as stack:
            if path.suffix.lower() == ".gz":
                file = stack.enter_context(gzip.GzipFile("", "wb", 1, file, mtime=0))
            yield file
        if not is_device:
            target.replace(final)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        raise InputError(f"The disk filled up while {path} was written. Free some space.") from None
    finally:
        if not is_device:
            target.unlink(missing_ok=True)


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None] = ()) -> None:
    """Before long work, refuse an output that has no folder or would replace another file of it."""
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken and not path.is_char_device():
            raise InputError(f"{path} would be overwritten. Give each output a name of its own.")
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(f"Cannot write {path}. Name a file in a folder that exists.")
        taken.add(path.resolve())


def picture_format(path: Path) -> str:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"Cannot draw {path}. End its name in .png, .svg or .pdf.")
    return path.suffix.lower()[1:]


def write_csv(frames: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    for index, frame in enumerate(frames):
        file.write(frame.write_csv(include_header=index == 0).encode())


def inert(text: pl.Expr) -> pl.Expr:
    """Text that a spreadsheet shows as it is, and does not run as a formula."""
    is_formula = text.str.contains(r"^\s*[-=+@]") & ~text.str.contains(r"^[-+][0-9.]+$")
    return pl.when(is_formula).then("'" + text).otherwise(text)


def holdout_path(path: Path) -> Path:
    """Where a stream's test sets lie: `a.csv.gz` has them in `a.holdout.csv.gz`."""
    plain = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    return path.with_name(f"{plain.stem}.holdout{path.name.removeprefix(plain.stem)}")


def write_stream(stream: Stream, path: Path) -> None:
    """Write a stream as CSV and, if it has test sets, those beside it."""
    with output_file(path) as file:
        write_csv(stream_frames(stream), file)
    if holdout := stream.holdout:
        tests = Stream(stream.layout, holdout.features, holdout.labels)
        with output_file(holdout_path(path)) as file:
            write_csv(stream_frames(tests, step=holdout.steps), file)


def stream_frames(stream: Stream, **leading: Any) -> Iterator[pl.DataFrame]:
    features = dict(zip(stream.layout.names, stream.features.T, strict=True))
    return pl.DataFrame(leading | features | {"label": stream.labels}).iter_slices(_ROWS_PER_WRITE)
