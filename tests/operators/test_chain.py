"""Backfills, bounded runs, and changing the config of stages that have state."""

import dataclasses
from collections import Counter

import numpy as np
import pytest

from operators.backfill import Backfill
from operators.bucket.counts import LABEL_FATES
from operators.bucket.output import Output
from operators.keeper import open_buckets
from operators.parcel import Lane
from operators.settings import LearningSettings, ModelSettings
from schemas.decoder import Messages
from smoclust.errors import InputError
from tests.operators.chain import Chain
from tests.operators.test_stages import END, job_spec
from tests.operators.topics import LABEL_FIELDS, SCHEMA, expected_scores, make_topics
from tests.schemas.messages import framed, lookup


def run(spec, topics, start=0, stop=None, since=None, save=None, **changes):
    """Feed part of each partition, from the backfill `since`; finish, or else `save`."""
    features = changes.pop("features", spec.events.features)
    categorical = tuple({"kind"} & set(features))
    events = spec.events.model_copy(update={"features": features, "categorical": categorical})
    settings = spec.settings.model_copy(update=changes)
    backfill = since and Backfill.read(since)
    spec = dataclasses.replace(spec, events=events, settings=settings, backfill=backfill)
    chain, sent, part = Chain(spec, lookup({1: SCHEMA})), [], slice(start, stop)
    for (source, partition), log in topics.items():
        values = [framed(1, SCHEMA, value) for _, value in log[part]]
        offsets, stamps = np.arange(len(log))[part], np.array([at for at, _ in log[part]])
        sent += chain.read(source, Messages(partition, offsets, stamps, values)) if values else []
    if save:
        chain.write_backfill(save, {})
    elif not spec.ends:
        sent += chain.finish(END)
    outputs = [each.output for each in sent if each.output]
    return outputs and Output.concatenate(outputs)


def scores_of(output):
    return dict(zip(output.events.ids, output.outcomes["score"].tolist(), strict=True))


@pytest.mark.parametrize("labels", LABEL_FIELDS)
def test_a_backfill_and_what_follows_it_equal_one_run(labels, tmp_path):
    topics = make_topics(7, events=900)
    spec = job_spec(topics, labels)
    before = scores_of(run(spec, topics, stop=120, save=tmp_path))
    after = scores_of(run(spec, topics, start=120, since=tmp_path))
    assert len(before) > 200
    assert len(before) + len(after) == 900
    assert before | after == expected_scores(topics, spec.settings, labels)


def test_a_bounded_run_stops_at_its_offsets():
    topics = make_topics(3, events=600)
    ends = {Lane(*lane): 100 for lane in topics}
    spec = job_spec(topics, "key", ends=ends, complete_until=END)
    cut = {lane: log[:100] for lane, log in topics.items()}
    assert scores_of(run(spec, topics)) == expected_scores(cut, spec.settings, "key")


@pytest.mark.parametrize("labels", LABEL_FIELDS)
@pytest.mark.parametrize(("then", "now"), [(("x",), ("kind", "x")), (("kind", "x"), ("x",))])
def test_other_features_keep_the_models_and_the_waiting_records(labels, then, now, tmp_path):
    topics = make_topics(7, events=3_000)
    spec = job_spec(topics, labels)
    before = run(spec, topics, stop=700, save=tmp_path, features=then)
    after = run(spec, topics, start=700, since=tmp_path, features=now)
    counts, unbroken = before.counts + after.counts, run(spec, topics).counts
    assert Counter({n: counts[n] for n in LABEL_FATES}) == Counter(
        {n: unbroken[n] for n in LABEL_FATES}
    )
    assert after.outcomes["labels_learned"].min() > 100
    assert (after.outcomes["flagged"] == (after.events.features[:, -1] > 0.7)).mean() > 0.85


def test_another_decision_rule_applies_to_the_trained_models(tmp_path):
    topics = make_topics(7, events=3_000)
    spec = job_spec(topics, "key")
    run(spec, topics, stop=700, save=tmp_path)
    same = run(spec, topics, start=700, since=tmp_path)
    model = ModelSettings(buckets=2, decision="fixed:0.9")
    strict = run(spec, topics, start=700, since=tmp_path, model=model)
    assert scores_of(strict) == scores_of(same)
    assert (strict.outcomes["flagged"] == (strict.outcomes["score"] >= 0.9)).all()


@pytest.mark.parametrize("change", [{"method": "oob"}, {"params": {"max_bytes": 500_000}}])
def test_a_change_that_the_models_cannot_follow_is_refused(change, tmp_path):
    topics = make_topics(7, events=300)
    spec = job_spec(topics, "key")
    run(spec, topics, stop=50, save=tmp_path)
    with pytest.raises(InputError, match=f"model.{next(iter(change))}"):
        run(spec, topics, start=50, since=tmp_path, model=ModelSettings(buckets=2, **change))


def test_earlier_models_come_back_once_and_the_waiting_events_stay(tmp_path):
    good = make_topics(7, events=6_000)
    topics = {
        lane: [
            (at, value | {"label": not value["label"]} if lane[0] and at > 1_900 else value)
            for at, value in log
        ]
        for lane, log in good.items()
    }
    spec = job_spec(topics, "key")
    early, spoilt, mended, later = (tmp_path / name for name in "abcd")
    run(spec, topics, stop=600, save=early)
    run(spec, topics, start=600, stop=1_400, since=early, save=spoilt)
    learning = LearningSettings(restore_models=early)
    run(spec, good, start=1_400, stop=1_400, since=spoilt, save=mended, learning=learning)

    def models(folder):
        buckets = open_buckets(folder)
        return {key: model.to_bytes() for b in buckets for key, model in b.models().items()}

    def waiting(folder):
        return sum(bucket.gauges()["events_waiting"] for bucket in open_buckets(folder))

    assert len(models(early)) == 6
    assert models(mended) == models(early) != models(spoilt)
    assert waiting(mended) == waiting(spoilt) > 0

    run(spec, good, start=1_400, stop=1_500, since=mended, save=later, learning=learning)
    paused = learning.model_copy(update={"paused": True})
    run(spec, good, start=1_500, stop=1_500, since=later, save=mended, learning=paused)
    assert models(mended) == models(later) != models(early)
