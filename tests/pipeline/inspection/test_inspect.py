import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from operators.backfill import write_stage
from operators.keeper import SCORING
from pipeline.commands.inspect import inspect
from pipeline.evaluation.evaluation import evaluate_file
from pipeline.evaluation.options import ModelOptions
from pipeline.files.columns import Columns
from smoclust import InputError, SMOClust
from tests.operators.test_stages import job_spec, play
from tests.operators.topics import make_topics

RED = "\x1b[31mred"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A model file of two keys in different buckets, whose label follows `signal`."""
    folder = tmp_path_factory.mktemp("inspect")
    noise, signal = np.random.default_rng(0).random((2, 3000))
    keys = np.resize(["north", "north", RED], 3000)
    rows = pl.DataFrame({"key": keys, "noise": noise, "signal": signal, "label": signal > 0.8})
    rows.write_csv(folder / "rows.csv")
    evaluate_file(folder / "rows.csv", Columns(), ModelOptions(), save_model=folder / "models")
    return folder


@pytest.fixture
def facts(capsys):
    def facts(*arguments, **flags):
        inspect(*arguments, **flags, as_json=True)
        return json.loads(capsys.readouterr().out)

    return facts


def test_the_keys_are_listed_busiest_first(folder, facts, capsys):
    listed = [(each["key"], each["labels_learned"]) for each in facts(folder / "models")["keys"]]
    assert listed == [("north", 2000), (RED, 1000)]
    inspect(folder / "models")
    assert r"\x1b[31mred" in capsys.readouterr().out


def test_a_keys_model_shows_what_it_learned(folder, facts, capsys):
    found = facts(folder / "models", key="north")
    assert found["positives"] == pl.read_csv(folder / "rows.csv").filter(key="north")["label"].sum()
    assert found["positive_rate"] == pytest.approx(0.2, abs=0.03)
    assert found["important_features"][0]["feature"] == "signal"
    largest = next(cluster for cluster in found["micro_clusters"] if cluster["label"])
    assert largest["centre"]["signal"] > 0.8
    inspect(folder / "models", key="north")
    assert "2,000" in capsys.readouterr().out


def test_the_library_opens_an_export_and_so_does_inspect(folder, facts, tmp_path):
    found = facts(folder / "models", key="north", export=tmp_path / "north")
    model = SMOClust.from_bytes((tmp_path / "north").read_bytes())
    assert [model.predict_one({"signal": x, "noise": 0.5}) for x in (0.1, 0.95)] == [False, True]
    assert facts(tmp_path / "north") == found | {"key": None}


def test_a_backfill_shows_its_keys_and_exports_a_model_file(tmp_path, facts):
    topics = make_topics(0, events=1500, partitions=1)
    *_, hosts = play(job_spec(topics, "key"), topics, seed=0)
    for index, host in enumerate(hosts[0]):
        host.keeper.save()
        write_stage(tmp_path / "backfill", SCORING, index, host.store.saved)
    found = facts(tmp_path / "backfill", export=tmp_path / "models")
    assert sorted(each["key"] for each in found["keys"]) == [f"k{n}" for n in range(6)]
    assert facts(tmp_path / "models") == found
    assert facts(tmp_path / "backfill", key="k0")["important_features"][0]["feature"] == "x"


def test_an_untrained_model_can_be_shown(tmp_path, facts):
    (tmp_path / "new").write_bytes(SMOClust(seed=1).to_bytes())
    assert facts(tmp_path / "new")["labels_learned"] == 0
    inspect(tmp_path / "new")


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("models", {"key": "nort"}, "There are models of 'north'"),
        ("models", {"key": "north", "pooled": True}, "not both"),
        ("models", {"export": Path("models")}, "overwritten"),
        ("rows.csv", {}, "rows.csv: This is not"),
        ("absent", {}, "Cannot read"),
        (".", {}, "no saved state"),
    ],
)
def test_a_mistake_is_named(folder, monkeypatch, name, flags, message):
    monkeypatch.chdir(folder)
    with pytest.raises(InputError, match=message):
        inspect(Path(name), **flags)
