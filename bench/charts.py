#!/usr/bin/env python3
"""Draws the manual's charts from a full result file: bench/charts.py docs/results.json docs"""

import sys
from collections import defaultdict
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.figure import Figure
from results import Race, Results

OURS, THEIRS = "#1f6fb2", "#b0b0b0"

# Each is the first race whose name starts so.
HEADLINES = {
    "softmax, bf16 rows of 17": "short rows, softmax/bf16 [7895161, 1, 1, 17]",
    "softmax, bf16 rows of 4096": "rows, softmax/bf16 [32768, 1, 1, 4096]",
    "softmax, bf16 rows of 128,256": "long rows, softmax/bf16 [1047, 1, 1, 128256]",
    "layer norm, bf16 rows of 4096": "rows, layer norm/bf16 [32768, 1, 1, 4096]",
    "quantise bf16 rows to fp8": "rows, quantise/bf16 [32768, 1, 1, 4096]",
    "sums of segments, 0 to 100 long": "seven segments/f32 512MiB 0 to 100",
    "sums of segments, power law": "seven segments/f32 512MiB power law",
    "sparse product, power law": "sparse product/power law",
    "norm of a model's tensors": "concat, norm/f32 a model's",
    "transpose, 16383 x 16385 floats": "transpose float/4B 16383x",
}


def percent(race: Race, time: float) -> float:
    return 100 * min(race.ceilings.values()) / time


def starting(prefix: str, races: list[Race]) -> list[Race]:
    return [race for race in races if race.name.startswith(prefix)]


def headlines(races: list[Race]) -> Figure:
    figure, axes = plt.subplots(figsize=(8, 4.6))
    for row, prefix in enumerate(HEADLINES.values()):
        race = starting(prefix, races)[0]
        axes.bar_label(axes.barh(row - 0.2, percent(race, race.time), 0.4, color=OURS), ["gpukit"], padding=3)
        best, time = min(race.peers.items(), key=lambda peer: peer[1])
        axes.bar_label(axes.barh(row + 0.2, percent(race, time), 0.4, color=THEIRS), [best], padding=3)
    axes.set_yticks(range(len(HEADLINES)), list(HEADLINES))
    axes.invert_yaxis()
    axes.set(xlim=(0, 120), xlabel="percent of read or copy speed, beside the best peer")
    return figure


def sizes(races: list[Race]) -> Figure:
    figure, panels = plt.subplots(1, 2, figsize=(8, 3.2), sharey=True)
    for axes, work in zip(panels, ("sum", "add"), strict=True):
        for clock in ("stream", "graph", "host"):
            sweep = starting(f"{work}, any size, {clock} clock/f32", races)
            axes.plot([race.bytes for race in sweep], [race.ratio for race in sweep], ".-", label=f"{clock} clock")
        axes.axhline(1, color=THEIRS)
        axes.set(xscale="log", xlabel=f"bytes moved by a float {work}")
    panels[0].set_ylabel("CUB's best time over gpukit's")
    panels[1].legend()
    return figure


def heat_map(races: list[Race]) -> Figure:
    shares: dict[tuple[bool, int, str], dict[tuple[int, int, str], float]] = defaultdict(dict)
    for race in starting("transpose heat map", races):
        assert race.work
        rows, cols = race.work.shape
        size = round(race.bytes / (2 * rows * cols))
        shape = (0, cols, f"N×{cols}") if cols < rows else (1, -rows, f"{rows}×N")  # from tall to wide
        for who, time in ({"gpukit": race.time} | race.peers).items():
            shares[who != "gpukit", size, f"{who}, {size} B"][shape] = percent(race, time)
    lines = sorted(shares)
    shapes = sorted(shares[lines[0]])
    table = [[shares[line][shape] for shape in shapes] for line in lines]
    figure, axes = plt.subplots(figsize=(9, 3.4))
    axes.pcolormesh(range(len(shapes)), range(len(lines)), table, cmap="Blues", vmin=0, vmax=130)
    for y, row in enumerate(table):
        for x, value in enumerate(row):
            axes.text(x, y, f"{value:.0f}", ha="center", va="center", color="white" if value > 70 else "black")
    axes.set_xticks(range(len(shapes)), [shape[-1] for shape in shapes], fontsize=8)
    axes.set_yticks(range(len(lines)), [line[-1] for line in lines])
    axes.invert_yaxis()
    axes.set_xlabel("transposes of 256 MiB, in percent of copy speed")
    return figure


def main(path: Path, folder: Path) -> None:
    results = Results.load(path)
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "gpukit", "font.size": 9, "figure.autolayout": True})
    for chart in (headlines, sizes, heat_map):
        figure = chart(results.races)
        figure.suptitle(results.gpu)
        figure.savefig(folder / f"{chart.__name__}.svg", metadata={"Date": None})


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
