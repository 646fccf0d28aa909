"""From sweeps of the tolerance to times at equal error, as tables and as a chart."""

import math
from itertools import product
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
from problems import PROBLEMS

CONTENDERS = {"cotan": "cotan", "cvodes": "CVODES", "diffrax": "Diffrax"}
KINDS = ("value", "gradient")
ERRORS = (1e-4, 1e-6, 1e-8)


class Point(NamedTuple):
    rtol: float
    error: float
    seconds: float


class Sweep(NamedTuple):
    problem: str
    kind: str
    contender: str
    method: str
    points: list[Point]  # from the loosest tolerance to the tightest


def seconds_at(points: list[Point], error: float) -> float:
    """Interpolates in logarithms. It is infinite if the sweep did not reach the error.

    Errors can cancel by luck, so a point counts as no more accurate than the tighter ones after it.
    The most accurate point ends the sweep, since beyond it rounding has taken over.
    """
    if not points or (best := min(point.error for point in points)) > error:
        return math.inf
    points = points[: 1 + [point.error for point in points].index(best)]
    errors = np.maximum.accumulate([point.error for point in reversed(points)])
    seconds = [point.seconds for point in reversed(points)]
    return math.exp(np.interp(math.log(error), np.log(errors), np.log(seconds)))


def select(sweeps: list[Sweep], problem: str, kind: str, contender: str) -> list[Sweep]:
    return [s for s in sweeps if (s.problem, s.kind, s.contender) == (problem, kind, contender)]


def least_seconds(sweeps: list[Sweep], problem: str, kind: str, contender: str) -> list[float]:
    """At each of ERRORS, by whichever of the contender's methods is quickest there."""
    own = select(sweeps, problem, kind, contender)
    return [min((seconds_at(s.points, error) for s in own), default=math.inf) for error in ERRORS]


def mean_ratio(tops: list[float], bottoms: list[float]) -> float:
    """Over the pairs of which both are known; NaN if there are none."""
    ratios = [top / bottom for top, bottom in zip(tops, bottoms, strict=True) if math.isfinite(top + bottom)]
    return geometric_mean(ratios) if ratios else math.nan


def figure(number: float) -> str:
    return f"{float(f'{number:.3g}'):g}" if math.isfinite(number) else "-"


def markdown(heads: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [heads, ["---"] + ["--:"] * (len(heads) - 1), *rows])


def problems_in(sweeps: list[Sweep]) -> list[str]:
    return [name for name in PROBLEMS if any(s.problem == name for s in sweeps)]


def table_of_times(sweeps: list[Sweep], kind: str) -> str:
    def cell(name: str, contender: str) -> str:
        return " / ".join(figure(1e3 * seconds) for seconds in least_seconds(sweeps, name, kind, contender))

    rows = [[PROBLEMS[name].title, *(cell(name, c) for c in CONTENDERS)] for name in problems_in(sweeps)]
    return markdown([f"{kind}, ms at errors of {' / '.join(f'{e:.0e}' for e in ERRORS)}", *CONTENDERS.values()], rows)


def gradient_over_value(sweeps: list[Sweep], name: str) -> float:
    """cotan's, at equal tolerances."""
    value, gradient = (
        {point.rtol: point.seconds for s in select(sweeps, name, kind, "cotan") for point in s.points} for kind in KINDS
    )
    return mean_ratio(list(gradient.values()), [value.get(rtol, math.inf) for rtol in gradient])


def table_of_ratios(sweeps: list[Sweep]) -> str:
    pairs = list(product(KINDS, ("cvodes", "diffrax")))
    columns = [f"{kind}: {CONTENDERS[peer]} / cotan" for kind, peer in pairs] + [
        "cotan at equal rtol: gradient / value"
    ]
    ratios = {
        PROBLEMS[name].title: [
            mean_ratio(least_seconds(sweeps, name, kind, peer), least_seconds(sweeps, name, kind, "cotan"))
            for kind, peer in pairs
        ]
        + [gradient_over_value(sweeps, name)]
        for name in problems_in(sweeps)
    }
    ratios["geometric mean"] = [mean_ratio(list(c), [1.0] * len(c)) for c in zip(*ratios.values(), strict=True)]
    return markdown(["times at equal error", *columns], [[title, *map(figure, row)] for title, row in ratios.items()])


def draw(sweeps: list[Sweep], path: Path) -> None:
    """A panel for each problem and kind, with each contender's quickest method at the middle error."""
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    def rank(points: list[Point]) -> tuple[float, float]:
        return seconds_at(points, ERRORS[1]), seconds_at(points, ERRORS[0])

    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "cotan"})
    names = problems_in(sweeps)
    chart = Figure(figsize=(7.5, 0.8 + 1.9 * len(names)), layout="constrained")
    panels = chart.subplots(len(names), len(KINDS), sharex=True, sharey="row", squeeze=False)
    lines = {}
    for name, row in zip(names, panels, strict=True):
        for kind, axes in zip(KINDS, row, strict=True):
            for i, (contender, label) in enumerate(CONTENDERS.items()):
                if own := [s.points for s in select(sweeps, name, kind, contender) if s.points]:
                    _, errors, seconds = np.transpose(min(own, key=rank))
                    (lines[label],) = axes.loglog(errors, 1e3 * seconds, "osD"[i] + "-", color=f"C{i}", markersize=3.5)
            axes.set_title(f"{PROBLEMS[name].title}, {kind}", fontsize="medium")
            axes.set(xlim=(1e-2, 1e-10), xticks=[1e-2, *ERRORS])
            axes.yaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_major_formatter("{x:.0e}")
            axes.tick_params(which="minor", labelleft=False, labelbottom=False)
            axes.grid(color="0.9")
        row[0].set_ylabel("ms")
    for axes in panels[-1]:
        axes.set_xlabel("relative error")
    chart.legend(lines.values(), lines.keys(), loc="outside upper center", ncols=3, frameon=False)
    chart.savefig(path, metadata={"Date": None})
