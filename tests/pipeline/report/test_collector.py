from datetime import UTC, datetime

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

from pipeline.report import tallies, uncertainty
from pipeline.report.baseline import LastLabel
from pipeline.report.collector import DAY, Collector
from pipeline.report.episodes import MOST_KEPT
from pipeline.report.scores import Scores
from schemas.block import HEAD, Block
from tests.pipeline.report.runs import START, alert, collected, predictions


def test_parts_in_any_order_add_up_to_the_whole():
    columns = predictions(20_000)
    columns[4][::7] = -1
    whole, in_parts = Collector(), Collector()
    whole.add(*columns)
    whole.add_alerts(alert(n, state) for n in range(1500) for state in ("open", "closed"))
    for rows in np.array_split(np.random.default_rng(0).permutation(20_000), 9):
        in_parts.add(*(column[rows] for column in columns))
    for state in ("open", "closed"):
        for number in range(1500):
            in_parts.add_alerts([alert(number, state)])

    expected = whole.summary()
    assert in_parts.summary() == expected | {"brier": pytest.approx(expected["brier"])}
    assert (expected["rows"], expected["alerts"]) == (20_000, 1500)
    assert expected["false_alarms_per_day"] == pytest.approx(expected["false_alarms"] / 30)
    np.testing.assert_array_equal(in_parts.timeline.counts, whole.timeline.counts)
    assert len(whole.timeline.counts) <= tallies.MOST_BINS
    assert in_parts.episodes.most_severe() == whole.episodes.most_severe()
    assert len(whole.episodes.most_severe()) == MOST_KEPT
    _, keys, _, flagged, labels = columns
    for key, number in in_parts.keys.numbers.items():
        own = (keys == key) & (labels >= 0)
        assert [*in_parts.keys.counts[number]] == [
            *confusion_matrix(labels[own], flagged[own]).flat
        ]


def test_keys_past_the_limit_are_counted_together(monkeypatch):
    monkeypatch.setattr(tallies, "MOST_KEYS", 2)
    run = collected()
    assert len(run.keys.numbers) == 2
    assert run.keys.counts.sum() + run.keys.overflow == 6000 > run.keys.counts.sum()


def test_one_wrong_clock_stretches_neither_the_chart_nor_the_days():
    columns = predictions()
    columns[0][5], columns[0][9] = 0, START + 9000 * DAY
    run = Collector()
    run.add(*columns)
    edges = run.timeline.edges(10)
    assert (len(edges), run.outcomes(edges).sum()) == (11, 6000)
    assert run.days == pytest.approx(30, abs=0.1)


def test_alerts_may_come_from_avro():
    run = Collector()
    run.add_alerts([alert(0) | {"time": datetime(2024, 1, 1, tzinfo=UTC)}])
    assert run.episodes.first[0].time == START


def test_the_baseline_repeats_only_labels_that_have_arrived():
    heads = np.zeros(6, HEAD)
    heads["label"] = [1, 0, -1, -1, 0, -1]
    keys = np.array([*"abaaaa"], object)
    block, baseline = Block(heads, keys, keys, np.zeros((6, 1))), LastLabel()
    assert [*baseline.decide(block[:3]), *baseline.decide(block[3:])] == [0, 0, 1, 1, 1, 0]


def test_the_baselines_outcomes_are_its_own():
    columns = predictions()
    theirs = predictions(skill=0.5, seed=1)[3]
    run = Collector()
    run.add(*columns, theirs)
    edges = run.timeline.edges(1)
    assert [*run.baseline_outcomes(edges)[0]] == [*confusion_matrix(columns[4], theirs).flat]
    assert [*run.outcomes(edges)[0]] == [*confusion_matrix(columns[4], columns[3]).flat]


def test_each_threshold_gives_what_its_row_says():
    _, _, scores, _, labels = predictions()
    ranked = Scores(collected().metrics.ranking)
    cuts = ranked.round_thresholds()
    for cut, counts in zip(cuts, ranked.outcomes(cuts), strict=True):
        assert [*counts] == [*confusion_matrix(labels, scores >= cut).flat]
    assert 0.99 <= uncertainty.recall(counts) < 1
    means, outcomes = ranked.calibration()
    assert means @ outcomes.sum(axis=1) == pytest.approx(scores.sum())


def test_intervals_cover_the_truth_when_errors_come_in_bursts():
    random = np.random.default_rng(0)
    covered = 0
    for _ in range(100):
        caught = random.binomial(50, random.beta(2, 2, 40))
        stretches = np.column_stack([[900] * 40, [50] * 40, 50 - caught, caught])
        found = uncertainty.estimate(uncertainty.recall, stretches)
        covered += found.low < 0.5 < found.high
    assert 88 <= covered < 100


def test_three_of_three_is_not_certainty():
    assert uncertainty.estimate(uncertainty.recall, np.tile([99, 1, 0, 1], (3, 1))).low < 0.6
