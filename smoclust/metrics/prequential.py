"""Every measure of a run in which each example was scored before it was learned."""

import numpy as np
import numpy.typing as npt

from smoclust.errors import InputError
from smoclust.metrics.confusion import Confusion
from smoclust.metrics.faded import FadedGMean
from smoclust.metrics.ranking import ScoreRanking


class Prequential:
    """Takes a stream's emitted scores and decisions, batch by batch.

    >>> metrics = Prequential().update([0, 1, 0, 1], [0.2, 0.9, 0.6, 0.7], [0, 1, 1, 1])
    >>> metrics.summary()["specificity"], metrics.summary()["auc"]
    (0.5, 1.0)
    """

    def __init__(self, fading: float = 0.999) -> None:
        self.confusion = Confusion()
        self.faded = FadedGMean(fading)
        self.ranking = ScoreRanking()
        self._squared_error = 0.0

    def update(
        self, labels: npt.ArrayLike, scores: npt.ArrayLike, flagged: npt.ArrayLike
    ) -> "Prequential":
        """Judge examples in order. A label that is neither 0 nor 1 is left out."""
        labels, scores = np.asarray(labels), np.asarray(scores, dtype=np.float64)
        if labels.ndim != 1 or not labels.shape == scores.shape == np.shape(flagged):
            raise InputError("labels, scores and flagged must be flat arrays of one length.")
        self.ranking.update(labels, scores)
        self.confusion.update(labels, flagged)
        self.faded.update(labels, flagged)
        errors = (scores - labels)[(labels == 0) | (labels == 1)]
        self._squared_error += float(np.square(errors).sum())
        return self

    def summary(self) -> dict[str, float | None]:
        """The measures as fractions. One that the examples so far do not define is None."""
        confusion = self.confusion
        judged = confusion.positives + confusion.negatives
        return {
            "gmean": confusion.gmean,
            "faded_gmean": self.faded.mean,
            "recall": confusion.recall,
            "specificity": confusion.specificity,
            "precision": confusion.precision,
            "auc": self.ranking.auc,
            "average_precision": self.ranking.average_precision,
            "h_measure": self.ranking.h_measure,
            "brier": self._squared_error / judged if judged else None,
        }
