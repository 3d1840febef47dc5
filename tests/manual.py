"""The manual's code blocks, and the files that its reader is taken to have."""

import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
_FILE_COMMANDS = ("generate", "evaluate", "inspect", "audit", "compare", "pumps")


def blocks(page, language, heading=None):
    """A page's code, or that from one of its headings to the next."""
    found, title = [], None
    pattern = r"(?ms)^```(\w*)\n(.*?)^```|^#+ ([^\n]+)"
    for kind, code, new_title in re.findall(pattern, PAGES[page].read_text("utf-8")):
        title = new_title or title
        found += [code] * (kind == language and heading in (None, title))
    return found


def commands(page, heading=None):
    lines = "".join(blocks(page, "sh", heading)).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("smoclust ")]


def needs_services(command):
    return command[0] not in _FILE_COMMANDS or command[:2] == ["pumps", "demo"]


def payments(count):
    rng = np.random.default_rng(1)
    amounts = rng.lognormal(3, 1, count).round(2)
    return pl.DataFrame(
        {
            "payment_id": [f"p{number}" for number in range(count)],
            "merchant": [f"shop-{number % 4}" for number in range(count)],
            "amount": amounts,
            "country": rng.choice(["PT", "DE", "GB"], count),
            "is_fraud": amounts > 80,
        }
    )
