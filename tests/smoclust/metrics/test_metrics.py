import numpy as np
import pytest
import scipy.stats
from imblearn.metrics import geometric_mean_score
from sklearn import metrics

from smoclust.errors import InputError
from smoclust.metrics import FadedGMean, Prequential, ScoreRanking, a12, effect_size, mean_ranks


def scored(rows, decimals=17):
    random = np.random.default_rng(rows)
    labels = (random.random(rows) < 0.1).astype(int)
    scores = scipy.special.expit(4 * random.normal(size=rows) + 6 * labels - 3)
    return labels, scores.round(decimals)


@pytest.mark.parametrize("decimals", [1, 3, 17])
def test_measures_equal_scikit_learns(decimals):
    labels, scores = scored(5000, decimals)
    flagged = scores > 0.4
    ours = Prequential().update([-1], [0.9], [True])
    for part in np.array_split(np.arange(5000), 7):
        ours.update(labels[part], scores[part], flagged[part])
    expected = {
        "gmean": geometric_mean_score(labels, flagged),
        "recall": metrics.recall_score(labels, flagged),
        "specificity": metrics.recall_score(labels, flagged, pos_label=0),
        "precision": metrics.precision_score(labels, flagged),
        "auc": metrics.roc_auc_score(labels, scores),
        "average_precision": metrics.average_precision_score(labels, scores),
        "brier": metrics.brier_score_loss(labels, scores),
    }
    assert {name: ours.summary()[name] for name in expected} == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("decimals", [1, 17])
def test_h_measure_equals_its_integral(decimals):
    labels, scores = scored(600, decimals)
    share = labels.mean()
    false_alarms, recalls, _ = metrics.roc_curve(labels, scores)
    costs = scipy.stats.beta(2, 1 / share).ppf((np.arange(20_000) + 0.5) / 20_000)[:, np.newaxis]
    losses = costs * (1 - share) * false_alarms + (1 - costs) * share * (1 - recalls)
    expected = 1 - losses.min(axis=1).mean() / losses[:, [0, -1]].min(axis=1).mean()
    assert ScoreRanking().update(labels, scores).h_measure == pytest.approx(expected, abs=1e-5)


def test_past_its_capacity_a_ranking_stays_small_close_and_free_of_order():
    labels, scores = scored(60_000)
    whole, pieces = ScoreRanking(4096).update(labels, scores), ScoreRanking(4096)
    for part in np.array_split(np.argsort(scores), 50):
        pieces.update(labels[part], scores[part])
    assert np.array_equal(whole.counts(), pieces.counts())
    assert np.count_nonzero(whole.counts(), axis=1).max() <= 4096
    assert whole.auc == pytest.approx(metrics.roc_auc_score(labels, scores), abs=1e-5)
    exact = metrics.average_precision_score(labels, scores)
    assert whole.average_precision == pytest.approx(exact, abs=1e-3)


def test_the_scores_come_back_in_order():
    scores = np.random.default_rng(0).random(3000)
    ranking = ScoreRanking().update(scores > 0.7, scores)
    assert ranking.scores() == pytest.approx(np.sort(scores), abs=1e-15)


def test_faded_gmean_equals_its_definition():
    labels, scores = scored(300)
    flagged = scores > 0.5

    def gmean_after(rows):
        hits = [(flagged[:rows] == c)[labels[:rows] == c] for c in (0, 1)]
        recalls = [
            np.average(hit, weights=0.9 ** np.arange(len(hit))[::-1]) if len(hit) else 0
            for hit in hits
        ]
        return np.sqrt(np.prod(recalls))

    faded = FadedGMean(0.9).update(labels[:77], flagged[:77]).update(labels[77:], flagged[77:])
    assert faded.latest == pytest.approx(gmean_after(300))
    assert faded.mean == pytest.approx(np.mean([gmean_after(rows) for rows in range(1, 301)]))


def test_one_class_leaves_the_ranking_measures_undefined():
    summary = Prequential().update([0, 0], [0.1, 0.2], [0, 0]).summary()
    assert (summary["auc"], summary["h_measure"], summary["gmean"]) == (None, None, 0)


@pytest.mark.parametrize("scores", [[np.nan], [1.5], [0.1, 0.2]])
def test_bad_scores_are_refused_and_change_nothing(scores):
    ours = Prequential()
    with pytest.raises(InputError):
        ours.update([1], scores, [True])
    assert ours.summary() == Prequential().summary()


def test_ranks_and_a12_equal_scipys():
    table = np.random.default_rng(1).integers(0, 5, (12, 4))
    assert mean_ranks(table) == pytest.approx(scipy.stats.rankdata(-table, axis=1).mean(axis=0))
    first, second = table[:, 0], table[:7, 1]
    assert a12(first, second) == scipy.stats.mannwhitneyu(first, second).statistic / (12 * 7)
    words = [effect_size(chance) for chance in (0.55, 0.44, 0.36, 0.29)]
    assert words == ["insignificant", "small", "medium", "large"]
