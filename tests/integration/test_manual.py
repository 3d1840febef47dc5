"""A reader follows the manual's pages that need Kafka. Each test goes on from the one before."""

import contextlib
import json
import shutil
import tomllib
from datetime import UTC, datetime

import pytest

from operators.keeper import open_buckets
from operators.times import now_ms, time_ms
from pipeline.config.loading import load_connection
from schemas.block import EVENTS, LABELS
from smoclust import SMOClust
from tests.integration.commands import smoclust, started, wait_until
from tests.integration.topics import Topics
from tests.manual import PAGES, ROOT, blocks, commands, needs_services, payments
from tests.operators.pumps.topics import SCHEMAS as PUMP_SCHEMAS
from tests.schemas.messages import record

pytestmark = pytest.mark.integration

PAYMENTS = 3_000
IDS = {"payment_id": "string", "merchant": "string"}
SCHEMAS = {
    EVENTS: record("Payment", **IDS, amount="double", country="string"),
    LABELS: record("Chargeback", **IDS, is_fraud="boolean"),
}


class Reader:
    """Types the commands as they stand, but for addresses and placeholders."""

    def __init__(self, folder, exports):
        self.folder, self.environment = folder, dict(exports)
        brokers, registry, _ = self.environment.values()
        self.environment["SMOCLUST_JOB__CHECKPOINT_INTERVAL"] = "1s"
        self.connection = load_connection(None, brokers, registry)
        self.words = {"kafka:9092": brokers, "http://registry:8081": registry}
        self.words["/shared/before"] = str(folder / "before")
        self.typed = [["stack"]]

    def follow(self, page, *headings):
        return self.type(*(each for heading in headings for each in commands(page, heading)))

    def type(self, *lines):
        """What each command printed. One that keeps running is stopped after the last."""
        printed = []
        with contextlib.ExitStack() as running:
            for line in (line for line in lines if line != ["stack"]):
                self.typed.append(line)
                words = [self.words.get(word, word) for word in line]
                if line[0] == "run" or "--follow" in line:
                    printed.append(self._leave_running(running, words))
                else:
                    printed.append(smoclust(self.folder, *words, more=self.environment).stdout)
        return printed

    def _leave_running(self, running, words):
        process = running.enter_context(started(self.folder, *words, more=self.environment))
        wait_until(lambda: "Running" in process.said() or "\n" in process.printed(), process)
        return process.printed()


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    with started(tmp_path_factory.mktemp("stack"), "stack", "--flink") as stack:
        wait_until(lambda: stack.printed().count("\n") == 3, stack)
        lines = stack.printed().splitlines()
        reader = Reader(folder, (line.removeprefix("export ").split("=") for line in lines))
        write_payments(reader)
        yield reader


def write_payments(reader):
    """Half are of February 2026, and half of yesterday. Only fraud is reported."""
    names = {EVENTS: "payments", LABELS: "chargebacks"}
    topics = Topics(reader.folder, reader.connection, "payments", 1, SCHEMAS, names)
    starts = time_ms(datetime(2026, 2, 1, tzinfo=UTC)), now_ms() - 86_400_000
    rows = payments(PAYMENTS).to_dicts()
    events = [(starts[2 * at // PAYMENTS] + 1_000 * at, row) for at, row in enumerate(rows)]
    labels = [(time + 5_000, row) for time, row in events if row["is_fraud"]]
    topics.write({(EVENTS, 0): events, (LABELS, 0): labels})
    table = payments(PAYMENTS).drop("payment_id")
    table.write_csv(reader.folder / "payments.csv")
    table.rename({"is_fraud": "label"}).write_csv(reader.folder / "sales.csv")


def test_the_demos(reader):
    generated, own = reader.follow("getting-started.md", "See it work")
    assert "Scored 200,000 events" in generated
    assert f"Scored {PAYMENTS:,} events" in own


def test_the_commands_on_a_local_stack(reader):
    *_, flagged = reader.follow("getting-started.md", "Try the commands on a local stack")
    assert json.loads(flagged.splitlines()[0])["decision"]
    (reader.folder / "smoclust.toml").unlink()


def test_loading_and_printing(reader):
    _, printed = reader.follow("replay.md", "Loading and printing topics")
    assert {json.loads(line)["country"] for line in printed.splitlines()} <= {"PT", "DE", "GB"}
    assert len(printed.splitlines()) == 5


def test_a_job_on_ones_own_topic(reader):
    _, checked, _ = reader.follow("getting-started.md", "Run on your own topic")
    assert "failed" not in checked
    config = tomllib.loads((reader.folder / "smoclust.toml").read_text())
    assert config["events"]["features"] == ["amount", "country"]
    (shown,) = blocks("labels.md", "toml")
    assert config["labels"].items() <= tomllib.loads(shown)["labels"].items()


def test_a_deployment_that_goes_back_to_earlier_models(reader):
    """The job of the test before goes on, on the cluster."""
    path = reader.folder / "smoclust.toml"
    init, *later = commands("deployment.md", "Deploy")
    assert init in reader.typed
    *_, status, flagged = reader.type(*later)
    assert "running" in status
    assert json.loads(flagged.splitlines()[0])["key"].startswith("shop-")

    reader.words["SAVEPOINT"] = status.partition("savepoints ")[2].split()[0]
    *exporting, deploy = commands("deployment.md", "After bad labels")
    reader.type(*exporting)
    (learning,) = blocks("deployment.md", "toml", "After bad labels")
    before = reader.words["/shared/before"]
    path.write_text(path.read_text() + learning.replace("/shared/before", before))
    reader.type(deploy)

    reader.follow("deployment.md", "A key's model")
    model = SMOClust.from_bytes((reader.folder / "shop-3.model").read_bytes())
    assert model.predict_one({"amount": 300.0}) > model.predict_one({"amount": 5.0})
    then, now = (open_buckets(reader.folder / name) for name in ("before", "models"))
    assert [b.settings.learning.restore_models.name for b in now] == ["before"] * len(then)
    reader.type(["stop", "smoclust.toml"])


def test_replays_and_a_backfill(reader):
    for name in ("running.toml", "new.toml"):
        shutil.copy(reader.folder / "smoclust.toml", reader.folder / name)
    quarter, compared, _, live = reader.follow("replay.md", "Replay and backfill")
    assert f"Scored {PAYMENTS // 2:,} events" in quarter
    assert f"Scored {PAYMENTS // 2:,} events" in live
    assert "running" in compared
    reader.type(*(each for each in commands("README.md") if each[0] == "replay"))
    assert (reader.folder / "report.html").exists()

    reader.environment["SMOCLUST_OUTPUT__PREDICTIONS"] = "second.predictions"
    reader.follow("replay.md", "Backfill")
    del reader.environment["SMOCLUST_OUTPUT__PREDICTIONS"]


def test_pumps(reader):
    shutil.copytree(ROOT / "examples", reader.folder / "examples")
    names = {EVENTS: "trades", LABELS: "announcements"}
    Topics(reader.folder, reader.connection, "trades", 1, PUMP_SCHEMAS, names)
    demo, _ = reader.type(*filter(needs_services, commands("pumps.md")))
    assert "The job's alerts equal those of the detector run alone." in demo


def test_no_command_is_left_out(reader):
    shown = (each for page in PAGES.keys() - {"containers.md"} for each in commands(page))
    assert [each for each in shown if needs_services(each) and each not in reader.typed] == []
