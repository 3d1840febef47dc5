"""The report's pictures. Each takes the runs to draw, and gives a figure."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.report import uncertainty
from pipeline.report.collector import DAY, DELAY_LIMITS, Collector
from pipeline.report.scores import Scores
from pipeline.report.uncertainty import false_alarm_rate, precision, prevalence, recall
from pipeline.report.wording import shortened
from smoclust.drift.alert import ALERT_KINDS
from smoclust.readout import MicroClusters

WIDE, NARROW = 10.5, 3.7
_SMALL = (4.4, 3.4)
_COLOURS = ("#1f5fbf", "#d9590f", "#0d8a6a", "#a23db5", "#8a6d00", "#c2255c", "#1098ad", "#495057")
_GREY, _DRIFT = "#7b8698", "#d98e04"
_PANELS = {"Recall": recall, "Precision": precision, "False-alarm rate": false_alarm_rate}
_POSITIVES_PER_PERIOD = 40
_MOST_ONSET_LINES = 15
_RARE = 0.05
_PERCENT = ticker.FuncFormatter(lambda share, _: f"{100 * share:.4g}%")
_THOUSANDS = ticker.EngFormatter(sep="")


def over_time(runs: Sequence[Collector], inches: float) -> Figure:
    run = runs[0]
    wanted = run.metrics.confusion.positives // _POSITIVES_PER_PERIOD
    edges = run.timeline.edges(int(np.clip(wanted, 10, 7 * inches)))
    places = _places(run, edges)
    middles = (places[:-1] + places[1:]) / 2
    figure = Figure((inches, 5.2), layout="constrained")
    *panels, lanes = figure.subplots(4, sharex=True, height_ratios=(3, 3, 3, 1.5))
    for axes, (title, measure) in zip(panels, _PANELS.items(), strict=True):
        for each, colour in zip(runs, itertools.cycle(_COLOURS)):
            outcomes = each.outcomes(edges)
            values = measure(outcomes)
            axes.plot(middles, values, ".-", color=colour, markersize=4, clip_on=False)
            if len(runs) == 1:
                ends = uncertainty.independent_interval(measure, outcomes)
                axes.fill_between(middles, *ends, ~np.isnan(values), color=colour, alpha=0.14, lw=0)
        axes.set_title(title, loc="left")
        axes.set_ylim(0, 1 if measure is recall else min(1, max(0.001, axes.get_ylim()[1])))
        axes.yaxis.set_major_formatter(_PERCENT)
        axes.locator_params("y", nbins=4)
    (share,) = panels[1].plot(middles, prevalence(run.outcomes(edges)), "--", color=_GREY, lw=1)
    legend = {"share of positives, which is chance's precision": share}
    if len(runs) > 1:
        legend = {_name(r): line for r, line in zip(runs, panels[0].lines, strict=True)} | legend
    if run.provisional_rows and run.provisional_from is not None:
        start = max(places[0], _places(run, run.provisional_from))
        for axes in panels:
            legend["provisional"] = axes.axvspan(start, places[-1], color=_GREY, alpha=0.15, lw=0)
    _draw_episodes(run, lanes, panels)
    lanes.set_xlim(places[0], places[-1])
    _mark_time(run, lanes, ticks=max(4, int(inches)))
    columns = 4 if inches == WIDE else 1
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=columns)
    return figure


def precision_and_recall(runs: Sequence[Collector], scores: Sequence[Scores]) -> Figure:
    figure, axes = _small("Recall", "Precision")
    for run, each, colour in zip(runs, scores, itertools.cycle(_COLOURS)):
        curve, confusion = each.curve(), run.metrics.confusion
        label = _name(run) if len(runs) > 1 else "one fixed threshold"
        axes.plot(recall(curve), precision(curve), color=colour, label=label, clip_on=False)
        if confusion.caught + confusion.false_alarms:
            point = (confusion.recall, confusion.precision)
            axes.plot(*point, "o", color=colour, mec="white", ms=9, zorder=3, clip_on=False)
    axes.plot([], [], "o", color=_GREY if len(runs) > 1 else _COLOURS[0], label="as decided")
    axes.axhline(
        float(prevalence(scores[0].curve()[0])), color=_GREY, ls="--", lw=1, label="chance"
    )
    axes.set(xlim=(0, 1), ylim=(0, min(1, axes.get_ylim()[1])))
    return _in_percent(figure, axes)


def calibration(runs: Sequence[Collector], scores: Sequence[Scores]) -> Figure:
    figure, axes = _small("Mean score", "Share that was positive")
    confusion = runs[0].metrics.confusion
    share = confusion.positives / (confusion.positives + confusion.negatives)
    least = share / 100 if share < _RARE else 0
    for run, each, colour in zip(runs, scores, itertools.cycle(_COLOURS)):
        means, outcomes = each.calibration()
        means, shares = np.maximum([means, precision(outcomes)], least)
        ends = np.maximum(uncertainty.independent_interval(precision, outcomes), least)
        axes.vlines(means, *ends, color=colour, alpha=0.35)
        label = _name(run) if len(runs) > 1 else "events of like score"
        axes.plot(means, shares, "o-", color=colour, ms=4, lw=1, label=label, clip_on=False)
    axes.plot([least, 1], [least, 1], "--", color=_GREY, lw=1, label="perfect")
    scale = "log" if least else "linear"
    axes.set(xscale=scale, yscale=scale, xlim=(least, 1), ylim=(least, 1))
    axes.minorticks_off()
    return _in_percent(figure, axes)


def delays(run: Collector) -> Figure:
    used = np.flatnonzero(run.delays)
    shown = slice(used[0], used[-1] + 1)
    names = [*(f"up to {name}" for name in DELAY_LIMITS), "longer"][shown]
    figure, axes = _small("Labels", "")
    figure.set_figheight(0.8 + 0.24 * len(names))
    bars = axes.barh(names, run.delays[shown], 0.7, color=_COLOURS[0])
    axes.bar_label(bars, fmt="{:,.0f}", padding=3)
    axes.xaxis.set_major_formatter(_THOUSANDS)
    axes.margins(x=0.2)
    axes.invert_yaxis()
    axes.grid(visible=False, axis="y")
    return figure


def micro_clusters(clusters: MicroClusters, columns: Sequence[int]) -> Figure:
    """Over two features or, where there is only one, over that and the class."""
    names = [shortened(clusters.features[column], 40) for column in columns]
    figure, axes = _small(*[*names, "Class"][:2])
    points = np.column_stack([clusters.centres[:, columns], clusters.labels])
    largest = np.clip(20_000 / len(clusters), 25, 150)
    for label, (name, colour) in enumerate([("negatives", _GREY), ("positives", _COLOURS[1])]):
        members = clusters.labels == label
        across, up = points[members, :2].T
        areas = 5 + largest * clusters.counts[members] / clusters.counts[members].max(initial=1)
        axes.scatter(across, up, areas, colour, alpha=0.45, lw=0, rasterized=True)
        axes.plot([], [], "o", color=colour, label=name)
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def _draw_episodes(run: Collector, lanes: Axes, panels: Sequence[Axes]) -> None:
    episodes = run.episodes.most_severe()
    onsets = _places(run, [episode.onset_time for episode in episodes])
    ends = _places(run, [episode.closed_time or run.timeline.last for episode in episodes])
    heights = [ALERT_KINDS.index(episode.kind) for episode in episodes]
    is_few = len(episodes) <= _MOST_ONSET_LINES
    lanes.hlines(heights, onsets, ends, color=_DRIFT, lw=6, alpha=0.4 if is_few else 0.12)
    lanes.plot(onsets, heights, "|", color=_DRIFT, ms=8, mew=1.5 if is_few else 0.8)
    lanes.set_yticks(range(len(ALERT_KINDS)), ALERT_KINDS)
    lanes.set_ylim(len(ALERT_KINDS) - 0.4, -0.6)
    lanes.set_title("Drift episodes" if episodes else "No drift episodes", loc="left")
    for axes, onset in itertools.product(panels, onsets if is_few else []):
        axes.axvline(onset, color=_DRIFT, lw=0.8, alpha=0.7, zorder=1)


def _places(run: Collector, times: Any) -> Any:
    """Matplotlib counts dates in days since 1970, and draws only the years 1 to 9999."""
    return np.clip(np.divide(times, DAY), -7e5, 2.9e6) if run.has_times else np.array(times, float)


def _mark_time(run: Collector, axes: Axes, ticks: int) -> None:
    if run.has_times:
        locator = dates.AutoDateLocator(minticks=2, maxticks=ticks + 2)
        axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
    else:
        axes.xaxis.set(major_locator=ticker.MaxNLocator(ticks), major_formatter=_THOUSANDS)
        axes.set_xlabel("Row")


def _small(across: str, up: str) -> tuple[Figure, Axes]:
    figure = Figure(_SMALL, layout="constrained")
    return figure, figure.add_subplot(xlabel=across, ylabel=up)


def _in_percent(figure: Figure, axes: Axes) -> Figure:
    axes.xaxis.set_major_formatter(_PERCENT)
    axes.yaxis.set_major_formatter(_PERCENT)
    figure.legend(loc="outside upper center", ncols=3, columnspacing=1, handlelength=1.5)
    return figure


def _name(run: Collector) -> str:
    """Configs' paths differ at the end. A legend would hide a name that starts with `_`."""
    name = run.name if len(run.name) <= 20 else "\N{HORIZONTAL ELLIPSIS}" + run.name[-19:]
    return shortened(name).lstrip("_")
