"""Takes measurements in turns, and judges them as lines of a Markdown table."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import median

from machine import NotInstalled

OURS = "phased"
LATENESS_LIMIT = "timerfd"
HEADINGS = ("Row", "Cores", "Work", "phased", "Beside", "Its figure", "Ratio", "Target", "Result")
WIDTHS = (7, 5, 40, 21, 18, 21, 6, 7, 7)

Figures = dict[str, float]


def number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def summary(samples: list[float], unit: str) -> str:
    spread = (max(samples) - min(samples)) / 2
    return f"{number(median(samples))} ± {number(spread)} {unit}".rstrip()


def markdown(*cells: str) -> str:
    return "| " + " | ".join(cell.ljust(width) for cell, width in zip(cells, WIDTHS)) + " |"


def heading() -> str:
    return markdown(*HEADINGS) + "\n" + markdown(*("-" * width for width in WIDTHS))


@dataclass(frozen=True)
class Line:
    work: str
    ours: str
    peer: str = ""
    theirs: str = ""
    ratio: str = ""
    target: str = ""
    result: str = ""

    def markdown(self, row: str, cores: int) -> str:
        return markdown(row, str(cores), *vars(self).values())


@dataclass(frozen=True)
class Metric:
    key: str  # in Figures
    work: str
    unit: str
    more_is_better: bool = False


class Contest:
    """Runs each contender once a round, so that a change in the machine's load meets them all."""

    def __init__(self, ours: Callable[[], Figures], peers: dict[str, Callable[[], Figures]],
                 rounds: int):
        self.runs: dict[str, list[Figures]] = {name: [] for name in (OURS, *peers)}
        for _ in range(rounds):
            self.runs[OURS].append(ours())
            for name, measure in peers.items():
                with suppress(NotInstalled):
                    self.runs[name].append(measure())

    def samples(self, name: str, metric: Metric) -> list[float]:
        return [figures[metric.key] for figures in self.runs[name]]

    def within(self, peer: str, metric: Metric, margin: float) -> Line:
        """Ours may exceed the peer's figure by the margin."""
        ours, theirs = (median(self.samples(name, metric)) for name in (OURS, peer))
        return replace(self.beside(peer, metric), target=f"+{margin:g} {metric.unit}",
                       result="met" if ours <= theirs + margin else "missed")

    def beside(self, peer: str, metric: Metric, target: float | None = None) -> Line:
        """The ratio says how many times better ours is."""
        ours, theirs = self.samples(OURS, metric), self.samples(peer, metric)
        left = (metric.work, summary(ours, metric.unit), peer)
        goal = "" if target is None else f"≥ {target:.2g}"
        if not theirs:
            return Line(*left, "not installed", "", goal, "skipped")
        over, under = (ours, theirs) if metric.more_is_better else (theirs, ours)
        ratio = median(over) / median(under)
        result = "" if target is None else "met" if ratio >= target else "missed"
        return Line(*left, summary(theirs, metric.unit), f"{ratio:.2f}", goal, result)

    def below(self, metric: Metric, bound: float) -> Line:
        """A bound on our own figure, which must hold in every round."""
        ours = self.samples(OURS, metric)
        result = "met" if max(ours) < bound else "missed"
        return Line(metric.work, summary(ours, metric.unit), target=f"< {bound:g}", result=result)

    def alone(self, metric: Metric) -> Line:
        return Line(metric.work, summary(self.samples(OURS, metric), metric.unit))
