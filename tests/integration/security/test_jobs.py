"""The job against secured services, in each of the three ways that it is started.

Its user has only the rights that docs/security.md lists, and no right to create a topic.
"""

import contextlib
import json
import re
import shutil
import signal

import psutil
import pytest
import requests
import yaml

from pipeline.config.loading import load_config
from pipeline.kafka.reading import read_all
from schemas.block import EVENTS, LABELS
from tests.integration.commands import ROOT, smoclust, started, wait_until
from tests.integration.image import assemble, entry_point_cluster
from tests.integration.prometheus import prometheus, selectors, shipped_queries
from tests.integration.secured import MARK, PASSWORD, TOKEN, USER
from tests.integration.topics import Topics
from tests.operators.topics import expected_scores, make_topics
from tests.schemas.messages import record

pytestmark = pytest.mark.integration

CARD = "4111111111111111"
EVENT_COUNT = 1_500
SCHEMA = record(
    id="string", key="string", x="double", kind="string", card="string", label=["null", "boolean"]
)
CONFIG = """
job.checkpoint_interval = "1s"
labels = {{ topic = "{name}.labels", id = "id", key = "key", label = "label", wait = "50ms" }}
cluster.secrets_dir = "secrets"
state.idle_after = "36500d"  # the records are dated 1970

[events]
topic = "{name}"
id = "id"
key = "key"
features = ["x", "kind"]
categorical = ["kind"]
"""
# Flink then keeps each task's serialised operators as a file, where they can be searched.
OPTIONS = {"blob.offload.minsize": 0}


class Job:
    """Loaded topics and a config. A card number is in every record, one of them cut short."""

    def __init__(self, secured, folder, name, kafka, registry):
        self.secured, self.folder, self.path = secured, folder, folder / "job.toml"
        logins = [
            f"{section}.{setting} = {json.dumps(str(value))}\n"
            for section, settings in (("kafka", kafka), ("registry", registry))
            for setting, value in settings.items()
            if value is not None
        ]
        self.path.write_text("".join(logins) + CONFIG.format(name=name))
        self.config = config = load_config(self.path)
        unsecured = secured.connection({"brokers": secured.open_address})
        topics = Topics(folder, unsecured, name, 2, dict.fromkeys((EVENTS, LABELS), SCHEMA))
        topics.cluster.create([*config.output_topics.values()], 2, {"retention.ms": "-1"})
        secured.allow("TOPIC", name, "READ")
        for topic in config.output_topics.values():
            secured.allow("TOPIC", topic, "WRITE")
        secured.allow("GROUP", config.group, "READ")
        secured.allow("TRANSACTIONAL_ID", config.group, "WRITE")

        self.topics = make_topics(seed=1, events=EVENT_COUNT, partitions=2)
        logs = {
            lane: [(timestamp, value | {"card": CARD}) for timestamp, value in log]
            for lane, log in self.topics.items()
        }
        cut_short = topics.encoded(EVENTS, logs[EVENTS, 0][0][1])[:-2]
        logs[EVENTS, 0] += [(1, cut_short), (1, json.dumps({"card": CARD}).encode())]
        topics.write(logs)

    def output(self, kind="prediction"):
        return list(read_all(self.secured.cluster(), self.config.output_topics[kind]))

    def is_done(self):
        return len(self.output()) >= EVENT_COUNT

    def check_output(self):
        expected = expected_scores(self.topics, self.config.settings, "key")
        assert {p["id"]: p["score"] for p in self.output()} == expected
        assert [letter["reason"] for letter in self.output("dead_letter")] == ["body", "framing"]

    def everything_shown(self, url):
        """By where it was found: what a person with no right to the secrets might be given."""
        shown = {f"REST {path}": text for path, text in rest_answers(url)}
        shown |= {kind: repr(self.output(kind)).encode() for kind in self.config.output_topics}
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                shown[f"command {process.pid}"] = " ".join(process.cmdline()).encode()
        return shown | self.files()

    def files(self):
        found = {}
        for path in self.folder.rglob("*"):
            is_given = path == self.path or path.parent.name == "secrets"
            if not is_given and path.suffix not in (".jar", ".so"):
                with contextlib.suppress(OSError):  # a folder, or a checkpoint that has just gone
                    found[str(path)] = path.read_bytes()
        return found


def rest_answers(url):
    def get(path):
        answers[path] = requests.get(f"{url}/{path}", timeout=60)
        return answers[path]

    answers = {}
    for page in ("config", "environment", "log", "stdout", "thread-dump"):
        get(f"jobmanager/{page}")
    for manager in get("taskmanagers").json()["taskmanagers"]:
        for page in ("", "/log", "/stdout"):
            get(f"taskmanagers/{manager['id']}{page}")
    (job,) = get("jobs").json()["jobs"]
    for page in ("config", "plan", "exceptions", "checkpoints", "jobmanager/config"):
        assert get(f"jobs/{job['id']}/{page}").ok
    for vertex in get(f"jobs/{job['id']}").json()["vertices"]:
        get(f"jobs/{job['id']}/vertices/{vertex['id']}")
    return [(path, answer.content) for path, answer in answers.items()]


def places_with(shown, *texts):
    return [place for place, data in shown.items() if any(text.encode() in data for text in texts)]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return assemble(tmp_path_factory.mktemp("image") / "flink")


@pytest.fixture(scope="module")
def deployed(secured, home, tmp_path_factory):
    """`deploy` with SCRAM to a session cluster, which has the passwords as files."""
    folder = tmp_path_factory.mktemp("deployed")
    registry = secured.registry(username=USER, password=PASSWORD)
    job = Job(secured, folder, "scram", secured.kafka("SCRAM-SHA-512"), registry)
    (folder / "secrets").mkdir()
    for name in ("kafka_password", "registry_password"):
        (folder / "secrets" / name).write_text(f"{PASSWORD}\n")
    with entry_point_cluster(home, folder / "flink", options=OPTIONS) as (cluster, await_condition):
        smoclust(folder, "deploy", job.path, "--cluster", cluster.url)
        await_condition(job.is_done)
        yield job, cluster


def test_deployed_with_scram_over_tls(deployed):
    job, cluster = deployed
    job.check_output()
    shown = job.everything_shown(cluster.url)
    assert places_with(shown, MARK, CARD) == []
    # The search does reach the clients' logging, the serialised graph and the checkpoints.
    assert places_with(shown, "sasl.jaas.config = [hidden]")
    assert any("blob" in place for place in places_with(shown, ":kafka_password}"))
    assert any("chk-" in place for place in shown)


def test_a_replays_report_and_models_hold_no_secret(deployed):
    job, _ = deployed
    job.secured.allow("GROUP", "smoclust-reader", "DESCRIBE")
    smoclust(job.folder, "replay", job.path, "--report", "report.html", "--save-backfill", "models")
    files = job.files()
    assert str(job.folder / "report.html") in files
    assert any("/models/" in place for place in places_with(files, "k5"))
    assert places_with(files, MARK, CARD) == []


@pytest.mark.skipif(not shutil.which("prometheus"), reason="prometheus is not on the path")
def test_prometheus_scrapes_all_that_the_dashboard_and_the_rules_use(deployed, tmp_path):
    job, cluster = deployed
    panels, rules = shipped_queries("scram_predictions")
    ours = "flink_taskmanager_job_task_operator_smoclust"
    with prometheus(tmp_path / "prometheus", cluster.metrics_ports) as query:

        def value(expression):
            return sum(float(series["value"][1]) for series in query(expression))

        with contextlib.suppress(AssertionError):  # the lines below say what is missing
            wait_until(lambda: all(map(query, panels)), seconds=90)
        assert [each for each in selectors(panels + rules) if not query(each)] == []
        assert [panel for panel in panels if not query(panel)] == []
        assert [rule for rule in rules if query(rule)] == []

        flagged = sum(prediction["decision"] for prediction in job.output())
        assert value(f"{ours}_events") == EVENT_COUNT
        assert value(f"{ours}_events_flagged") == flagged
        assert value(f'{ours}_dead_letters_reason_total{{reason="framing"}}') == 1
        assert value(f"{ours}_keys") == 6
        assert 0 < value(f"time() - min({ours}_log_time) / 1000") < 120
        labels = [series["metric"].values() for series in query(f'{{__name__=~"{ours}.*"}}')]
        assert not any(re.fullmatch(r"k\d", text) for texts in labels for text in texts)


def test_as_the_kubernetes_manifest_starts_it_with_mutual_tls(secured, home, tmp_path):
    (tmp_path / "secrets").mkdir()
    (tmp_path / "secrets/token").write_text(TOKEN)
    registry = secured.registry(token_file="secrets/token")
    job = Job(secured, tmp_path, "mutual", secured.kafka(None), registry)
    manifest = yaml.safe_load((ROOT / "deploy/kubernetes/flinkdeployment.yaml").read_text())
    entry = manifest["spec"]["job"]
    assert (home / entry["jarURI"].removeprefix("local:///opt/flink/")).is_file()
    manager = ["standalone-job", "--job-classname", entry["entryClass"], *entry["args"][:-1]]
    with entry_point_cluster(home, tmp_path / "flink", [*manager, job.path], OPTIONS) as running:
        cluster, await_condition = running
        await_condition(job.is_done)
        shown = job.everything_shown(cluster.url)
    job.check_output()
    key = (secured.folder / "client.key").read_text().splitlines()[2]
    assert places_with(shown, MARK, CARD, key) == []
    assert places_with(shown, ":client.key}")


def test_run_with_oauth(secured, tmp_path):
    """Here Flink has the secrets in its environment."""
    kafka = secured.kafka("OAUTHBEARER")
    registry = secured.registry(**{name: kafka[name] for name in ("username", "token_url")})
    job = Job(secured, tmp_path, "oauth", kafka, registry | {"password": PASSWORD})
    with started(tmp_path, "run", job.path) as process:
        wait_until(lambda: re.search("Running|Resuming", process.said()), process)
        assert "Resuming" not in process.said()
        wait_until(job.is_done, process)
        shown = job.everything_shown(_rest_address(process))
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
    job.check_output()
    tokens = [login.split()[1] for login in secured.tokens.logins]
    assert places_with(shown | job.files(), MARK, CARD, *tokens) == []
    assert any("savepoint-" in place for place in job.files())


def _rest_address(process):
    """The one port of its own Flink that the command is connected to."""
    command = psutil.Process(process.pid)
    theirs = [end for each in command.children(recursive=True) for end in each.net_connections()]
    listening = {end.laddr.port for end in theirs if end.status == psutil.CONN_LISTEN}
    (port,) = listening & {end.raddr.port for end in command.net_connections() if end.raddr}
    return f"http://127.0.0.1:{port}"
