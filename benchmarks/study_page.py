"""What the two accuracy studies share: a `compare` run, and their tables in docs/study.md."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

from benchmarks.processes import SMOCLUST

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "study.md"
SHARED = ROOT.parent / "shared"

Means = dict[tuple[str, str], float]
"""G-mean in percent, by stream and method."""


def run_compare(arguments: list[str]) -> dict:
    """`smoclust compare`, which goes on where it stopped if it was interrupted."""
    command = [*SMOCLUST, "compare", "--json"]
    print(shlex.join(["smoclust", "compare", *arguments]), file=sys.stderr)
    done = subprocess.run([*command, *arguments], stdout=subprocess.PIPE, check=False)
    return json.loads(done.stdout) if done.returncode == 0 else sys.exit(done.returncode)


def means_of(comparison: dict) -> Means:
    return {(each["stream"], each["method"]): 100 * each["mean"] for each in comparison["results"]}


def method_name(published_name: str) -> str:
    name = published_name.lower().replace("_", "-")
    return "smoclust-paper" if name == "smoclust" else name


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def publish(name: str, paragraphs: list[str], write: bool) -> None:
    """Print the paragraphs and, if asked, put them between the page's marks of this name."""
    text = "\n\n".join(paragraphs)
    print(text)
    if write:
        marks = rf"(<!-- {name} -->\n).*(<!-- end of {name} -->)"
        page, found = re.subn(
            marks, lambda m: f"{m[1]}{text}\n{m[2]}", PAGE.read_text(), flags=re.S
        )
        if not found:
            sys.exit(f"{PAGE} lacks the marks of {name}.")
        PAGE.write_text(page)
