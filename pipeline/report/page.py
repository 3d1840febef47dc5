"""The frame of every report: one HTML file that needs no network and runs no script.

All text is plain, and is escaped as it is written.
"""

import base64
import contextlib
import io
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import jinja2

from pipeline.files.writing import output_file
from pipeline.terminal import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Tile(NamedTuple):
    """A headline figure."""

    title: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Table:
    """The first `texts` columns keep left, and the figures right. Rows in `marked` stand out."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    texts: int = 1
    caption: str = ""
    marked: Sequence[int] = ()


@dataclass(frozen=True)
class Picture:
    """`narrow` is drawn for phones. Without it, a wide figure scrolls sideways there."""

    figure: "Figure"
    description: str
    narrow: "Figure | None" = None


@dataclass(frozen=True)
class Beside:
    """Parts in columns, where the screen has room."""

    parts: Sequence["Part"]


Part = str | Table | Picture | Beside


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Part]
    """A `str` is a paragraph."""


@dataclass(frozen=True)
class Page:
    subject: str
    """What was run on what, such as `Evaluation of payments.csv`."""
    verdict: str
    sections: Sequence[Section]
    explanation: Sequence[str] = ()
    tiles: Sequence[Tile] = ()
    warnings: Sequence[str] = ()


def write_page(path: Path, page: Page) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pipeline.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"svg": _data_address, "text": lambda value: printable(str(value))}
    kinds = {"Table": Table, "Picture": Picture, "Beside": Beside}
    environment.globals |= kinds | {"isinstance": isinstance}
    html = environment.get_template("page.html").render(page=page)
    with output_file(path) as file:
        file.write(html.encode())


@contextlib.contextmanager
def house_style() -> Iterator[None]:
    """Figures that are made within this look like the rest of the page."""
    import matplotlib.style

    with matplotlib.style.context(["default", Path(__file__).parent / "templates/page.mplstyle"]):
        yield


def _data_address(figure: "Figure") -> str:
    """As an image, an SVG can neither run anything nor clash with the page."""
    svg = io.BytesIO()
    with house_style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser's fonts draw the text
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
