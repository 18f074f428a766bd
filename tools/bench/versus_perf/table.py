"""The rows of the result, their verdicts, and their Markdown."""

import dataclasses
import math
from collections.abc import Callable, Sequence

Unit = Callable[[float], str]


def seconds(value: float) -> str:
    return f"{value:.2f} s" if value >= 1 else f"{value * 1e3:.1f} ms"


def microseconds(value: float) -> str:
    return f"{value:.2f} µs"


def size(value: float) -> str:
    return f"{value / 1e6:.1f} MB" if value >= 1e6 else f"{value / 1e3:.0f} kB"


def percent(value: float) -> str:
    return f"{value:.1f}%"


def times(value: float) -> str:
    return f"{value:.1f}x"


@dataclasses.dataclass(frozen=True)
class Figure:
    """A tool's result, or with no value, the reason that it has none."""
    value: float | None
    note: str = ""
    at_least: bool = False

    def show(self, unit: Unit) -> str:
        if self.value is None:
            return self.note
        text = ("over " if self.at_least else "") + unit(self.value)
        return f"{text} ({self.note})" if self.note else text


NO_PEER = Figure(None, "no equivalent")


@dataclasses.dataclass(frozen=True)
class Row:
    what: str
    ours: str
    perf: str = ""
    ratio: str = ""
    target: str = ""
    verdicts: Sequence[str] = ()


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def ratio_row(what: str, unit: Unit, ours: Figure, perf: Figure, *targets: float) -> Row:
    """Less is better, and each target is the least that perf's figure over ours may be."""
    row = Row(what, ours.show(unit), perf.show(unit), "", "; ".join(f"{t:g}x" for t in targets))
    if ours.value is None or ours.at_least:
        return dataclasses.replace(row, verdicts=[verdict(False)])
    if perf.value is None:
        return dataclasses.replace(row, verdicts=["perf cannot"])
    ratio = perf.value / ours.value if ours.value > 0 else math.inf
    return dataclasses.replace(
        row, ratio=Figure(ratio, at_least=perf.at_least).show(times),
        verdicts=["undecided" if perf.at_least and ratio < target else verdict(ratio >= target)
                  for target in targets])


def bound_row(what: str, unit: Unit, ours: float, perf: Figure, *, least: float = -math.inf,
              most: float = math.inf) -> Row:
    """The target is a bound on our own figure, and perf's is there for comparison."""
    bounds = [f"{word} {unit(bound)}" for word, bound in (("at least", least), ("at most", most))
              if math.isfinite(bound)]
    return Row(what, unit(ours), perf.show(unit), "", ", ".join(bounds),
               [verdict(least <= ours <= most)] if bounds else [])


def line(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def heading() -> str:
    titles = ("Name", "What", "bpfprof", "perf", "Ratio", "Target", "Result")
    return line(*titles) + "\n" + line(*["---"] * len(titles))


def markdown(name: str, row: Row) -> str:
    return line(name, row.what, row.ours, row.perf, row.ratio, row.target, "; ".join(row.verdicts))
