"""The report's charts, as SVG."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from floodward.learn.reproduce.trials import ROC_RATES, Summary

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444", "#999999")
_PERCENT = FuncFormatter(lambda share, _: f"{100 * share:.4g}%")
_STYLE: dict[Any, Any] = {"svg.hashsalt": "floodward", "svg.fonttype": "path"}


class Chart(NamedTuple):
    caption: str
    # A data URL, so that the report is one file.
    source: str


def _axes(x_label: str, y_label: str) -> Axes:
    axes = Figure(figsize=(5.6, 3.7), layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label, axisbelow=True)
    axes.set_prop_cycle(color=_COLOURS)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e6e8eb")
    return axes


def _finish(axes: Axes, caption: str) -> Chart:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize=8.5, edgecolor="none")
    drawing, figure = io.BytesIO(), axes.figure
    assert isinstance(figure, Figure)
    with matplotlib.rc_context(_STYLE):
        figure.savefig(drawing, format="svg", metadata={"Date": None, "Creator": None})
    return Chart(caption, f"data:image/svg+xml;base64,{base64.b64encode(drawing.getvalue()).decode()}")


def roc(learners: Mapping[str, Summary]) -> Chart:
    axes = _axes("False alarms", "Attacks caught")
    for name, summary in learners.items():
        (line,) = axes.plot(ROC_RATES, summary["roc"][0], label=f"{name} ({summary['auc'][0]:.4f})")
        false_alarms = max(1 - summary["specificity"]["values"][0], ROC_RATES[0])
        axes.plot(false_alarms, summary["sensitivity"]["values"][0], "o", color=line.get_color())
    # Curves near the top would otherwise be one line.
    lowest = min(summary["sensitivity"]["values"][0] for summary in learners.values())
    gap = max(1 - lowest, 0.001)
    axes.set(xscale="log", xlim=(ROC_RATES[0], 1), ylim=(max(1 - 4 * gap, 0), 1 + gap / 15))
    axes.xaxis.set_major_formatter(_PERCENT)
    axes.yaxis.set_major_formatter(_PERCENT)
    return _finish(
        axes, "ROC curves on the first repeat, with their areas. A dot marks the learner's own threshold."
    )


def accuracies(learners: Mapping[str, Summary], published: Mapping[str, float]) -> Chart:
    axes = _axes("Errors (fewer is better)", "")
    for place, (name, summary) in enumerate(learners.items()):
        errors = 1 - np.array(summary["accuracy"]["values"])
        label = "one repeat" if place == 0 else None
        axes.plot(errors, np.full(len(errors), place), "o", color=_COLOURS[0], alpha=0.45, label=label)
        if name in published:
            label = "published" if place == 0 else None
            axes.plot(1 - published[name], place, "D", color=_COLOURS[1], label=label)
    axes.set_yticks(range(len(learners)), list(learners))
    axes.set_xscale("symlog", linthresh=1e-3, linscale=0.4)
    axes.set(
        xlim=(-1e-4, 0.5), ylim=(len(learners) - 0.5, -0.5), xticks=[0, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3]
    )
    axes.xaxis.set_major_formatter(_PERCENT)
    return _finish(
        axes, "The share of test records judged wrongly in each repeat, beside the published figure."
    )


def convergence(
    curves: Mapping[str, tuple[Sequence[float], Sequence[Sequence[float]]]],
    x_label: str,
    y_label: str,
    caption: str,
) -> Chart:
    """Each curve is its x values, and its y values in each repeat."""
    axes = _axes(x_label, y_label)
    for name, (places, repeats) in curves.items():
        (line,) = axes.plot(places, np.mean(repeats, 0), label=name)
        axes.fill_between(
            places, np.min(repeats, 0), np.max(repeats, 0), color=line.get_color(), alpha=0.15, lw=0
        )
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    if np.ptp(np.log10(np.clip(axes.dataLim.intervaly, 1e-9, None))) > 0.7:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter("{x:g}")
    return _finish(axes, f"{caption} Lines are means, and bands span the repeats.")


def by_size(series: Mapping[str, Mapping[int, Summary]], key: str, y_label: str) -> Chart:
    axes = _axes("Hidden units", y_label)
    for name, sizes in series.items():
        means, deviations = ([each[key][part] or 0 for each in sizes.values()] for part in ("mean", "sd"))
        axes.errorbar(list(sizes), means, deviations, marker="o", capsize=3, label=name)
        axes.set_xticks(list(sizes))
    if key == "accuracy":
        axes.yaxis.set_major_formatter(_PERCENT)
    return _finish(axes, f"{y_label} against the hidden layer's size. Bars are one standard deviation.")


def trade_off(fronts: Sequence[Sequence[Mapping[str, Any]]]) -> Chart:
    axes = _axes("Features", "Test accuracy")
    for repeat, front in enumerate(fronts, 1):
        sizes = [len(subset["features"]) for subset in front]
        axes.plot(sizes, [subset["test_accuracy"] for subset in front], "o-", ms=4, label=f"repeat {repeat}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(_PERCENT)
    return _finish(
        axes, "The subsets that no other beat on the validation records, scored on the test records."
    )
