"""What each part of the default model adds: the change in G-mean when it is switched off."""

import numpy as np

from benchmarks.accuracy_streams import (
    arguments,
    new_model,
    read_stream,
    reference_files,
    stream_gmean,
)
from benchmarks.study_page import table
from smoclust.blend import state
from smoclust.learner import Learner
from smoclust.streams import Stream

SAMPLING = "Synthetic sampling (class weights instead)"
PARTS = {  # and the opinions that each gives
    SAMPLING: (),
    "Network": (state.NETWORK, state.SETTLED_NETWORK),
    "Nearest clusters": (state.NEAR_POSITIVE, state.NEAR_NEGATIVE),
    "Recent density": (state.RECENT_DENSITY,),
    "Additive model": (state.ADDITIVE,),
    "Quick linear model": (state.QUICK_LINEAR,),
    "Recent labels": (state.LAST_LABEL, state.RECENT_LABELS),
}


def main() -> None:
    asked = arguments(__doc__)
    groups = [reference_files(asked.shared, folder) for folder in ("streams", "real")]
    files = groups[0] | groups[1]
    changes = np.array([changes_on(read_stream(path), asked.seeds) for path in files.values()])
    names, rows = list(files), []
    for part, change in zip(PARTS, changes.T, strict=True):
        means = [f"{each.mean():+.2f}" for each in np.split(change, [len(groups[0])])]
        ends = [f"{change[at]:+.2f} ({names[at]})" for at in (change.argmin(), change.argmax())]
        rows.append([part, *means, *ends])
    print(table(["Without", "Artificial", "Real", "Largest loss", "Largest gain"], rows))


def changes_on(stream: Stream, seeds: range) -> np.ndarray:
    whole, *others = (
        np.mean([stream_gmean(model_without(part, stream, seed), stream) for seed in seeds])
        for part in (None, *PARTS)
    )
    return np.array(others) - whole


def model_without(part: str | None, stream: Stream, seed: int) -> Learner:
    model = new_model(stream, seed)
    model.state.head["synthesises"] = part != SAMPLING
    model.state.head["mixer"] = state.new_mixer(silenced=PARTS.get(part, ()))
    return model


if __name__ == "__main__":
    main()
