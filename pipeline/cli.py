"""The `smoclust` command."""

import sys

import typer

from pipeline.commands.audit import audit
from pipeline.commands.check import check
from pipeline.commands.compare import compare
from pipeline.commands.demo import demo
from pipeline.commands.deploy import deploy, export, rescale, status, stop
from pipeline.commands.evaluate import evaluate
from pipeline.commands.generate import generate
from pipeline.commands.init import init
from pipeline.commands.inspect import inspect
from pipeline.commands.produce import produce
from pipeline.commands.pumps import pumps
from pipeline.commands.replay import replay
from pipeline.commands.run import run
from pipeline.commands.stack import stack
from pipeline.commands.tail import tail
from pipeline.terminal import say
from smoclust.errors import InputError

app = typer.Typer(
    help="Find rare events in streams whose behaviour keeps changing.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo)
app.command()(stack)
app.command()(init)
app.command()(check)
app.command()(run)
app.command()(deploy)
app.command()(status)
app.command()(stop)
app.command()(rescale)
app.command()(export)
app.command()(produce)
app.command()(tail)
app.command()(evaluate)
app.command()(generate)
app.command()(compare)
app.command()(audit)
app.command()(inspect)
app.command()(replay)
app.add_typer(pumps, name="pumps")


def main() -> None:
    try:
        app()
    except InputError as error:
        say(f"smoclust: {error}")
        sys.exit(2)
