"""Measuring by turns with a floor, and the row that sets their ratio against a target."""

import statistics
from collections.abc import Callable

ROUNDS = 5

Measure = Callable[[], float]


def medians(*measures: Measure) -> list[float]:
    rounds = [[measure() for measure in measures] for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def report(
    what: str, ours: str, floor: str, ratio: float, target: float, most: bool = False
) -> None:
    ratio = round(ratio, 2)
    missed = ratio > target if most else ratio < target
    wanted = f"{'at most' if most else 'at least'} {target:g}{', **missed**' if missed else ''}"
    print(f"| {what} | {ours} | {floor} | {ratio:.2f} | {wanted} |", flush=True)


def report_rates(what: str, ours: float, floor: float, target: float, unit: str = "/s") -> None:
    report(what, f"{ours:,.0f}{unit}", f"{floor:,.0f}{unit}", ours / floor, target)
