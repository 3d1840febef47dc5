"""Text for a terminal. Results go to standard output, and all else to standard error."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator, Sequence

_SECONDS_BETWEEN_LINES = 15


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Text with its control characters spelled out, so that a terminal or a page shows them."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def aligned(rows: Sequence[Sequence[str]], texts: int = 1, indent: str = "") -> str:
    """The first `texts` columns flush left, and the others, which hold numbers, flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.ljust if place < texts else str.rjust for place in range(len(widths))]
    lines = (zip(pads, row, widths, strict=True) for row in rows)
    return "\n".join(
        indent + "  ".join(pad(cell, width) for pad, cell, width in line).rstrip() for line in lines
    )


@contextlib.contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Give a function that counts finished work. A terminal gets a bar, and a log a rare line."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(description, total=total)
            yield lambda count: bar.advance(task, count)
        return

    done, said_at = 0, time.monotonic()

    def advance(count: int) -> None:
        nonlocal done, said_at
        done += count
        if time.monotonic() - said_at > _SECONDS_BETWEEN_LINES:
            said_at = time.monotonic()
            say(f"{description}: {done:,} of {total:,}")

    yield advance
