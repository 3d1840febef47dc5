"""The manual's links, and those of its commands and examples that need no Kafka."""

import contextlib
import re
import tomllib
from datetime import date

import polars as pl
import pytest
import typer

from pipeline.cli import app
from pipeline.config.reference import sections
from smoclust.pumps.market import generate_market
from tests.manual import PAGES, blocks, commands, needs_services, payments
from tests.pipeline.evaluation.commands import smoclust
from tests.pipeline.pumps.markets import trade_frame, write_announcements

# These rest on a running job, and `tests/integration/test_manual.py` follows them.
WITH_A_JOB = ("deployment.md", "getting-started.md")


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.+)$", page.read_text("utf-8"))
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("arguments", commands("containers.md"), ids=" ".join)
def test_a_command_for_docker_has_the_flags_that_it_is_shown_with(arguments):
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    flags = {flag for parameter in command.params for flag in parameter.opts}
    assert {each.partition("=")[0] for each in arguments if each.startswith("--")} <= flags


def write_the_readers_files(folder):
    table = payments(1_000)
    table.drop("payment_id").write_csv(folder / "payments.csv")
    names = {"is_fraud": "Fraud", "merchant": "Shop", "payment_id": "Payment id"}
    days = pl.date_range(date(2024, 1, 1), date(2026, 9, 26), eager=True)
    table.rename(names).with_columns(Date=days).write_excel(folder / "payments.xlsx")
    market = generate_market(3, 4)
    (folder / "trades").mkdir()
    trade_frame(market.trades).write_csv(folder / "trades/all.csv")
    write_announcements(market.announcements, folder / "events.csv")


def file_commands(page):
    return [each for each in commands(page) if not needs_services(each)]


@pytest.mark.parametrize("page", [p for p in PAGES if file_commands(p) and p not in WITH_A_JOB])
def test_the_file_commands_and_examples_run(page, tmp_path):
    write_the_readers_files(tmp_path)
    with contextlib.chdir(tmp_path):
        for command in file_commands(page):
            # The study's forests would take minutes.
            fewer = ["--negatives", 100, "--models", "logit"] * ("study" in command)
            assert smoclust(*command, *fewer) or command[0] == "generate"
        exec("".join(blocks(page, "python")), {})


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml")])
def test_the_settings_that_are_shown_exist(page):
    for text in blocks(page, "toml"):
        for section, settings in tomllib.loads(text).items():
            assert settings.keys() <= sections()[section].model_fields.keys()


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text("utf-8")):
        path, _, anchor = target.partition("#")
        linked = page.parent / path if path else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), target


def test_the_readme_lists_every_page():
    readme = PAGES["README.md"].read_text("utf-8")
    assert [page for page in PAGES if f"docs/{page}" not in readme] == ["README.md"]
