#!/usr/bin/env python3
"""Draws the manual's charts from a full result file of bench/run: bench/charts.py build/bench/results.json docs"""
import json
import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt

OURS, THEIRS = "#1f6fb2", "#b0b0b0"

HEADLINES = {
    "sum, f32": r"sum, 1 GiB/f32 1GiB/",
    "sum, i8, misaligned": r"sum, 1 GiB/i8 1GiB \+",
    "argmax, i8": r"argmax, 1 GiB/i8 1GiB random",
    "row sums of 17, f32": r"rows of N x k, sum/f32 \d+ x 17 x",
    "minmax of 3 channels, u8": r"columns of N x k, minmax/u8 1 x \d+ x 3/",
    "transpose 16384 x 16384, f32": r"transpose float/4B 16384x",
    "transpose 16383 x 16385, f32": r"transpose float/4B 16383x",
    "transpose N x 3, f32": r"transpose float/4B \d+x3 ",
    "NHWC to NCHW, u8": r"permute images/1B \d+x224x224x3 ",
}


def named(prefix, race):
    return {key.removeprefix(prefix): value for key, value in race.items() if key.startswith(prefix)}


def share(race, microseconds):
    (ceiling,) = named("us ceiling ", race).values()
    return 100 * ceiling / microseconds


def matching(pattern, races):
    return [race for race in races if re.match(pattern, race["name"])]


def headlines(races):
    figure, axes = plt.subplots(figsize=(8, 4.2))
    for row, pattern in enumerate(HEADLINES.values()):
        race = matching(pattern, races)[0]
        axes.bar_label(axes.barh(row - 0.2, share(race, race["us gpukit"]), 0.4, color=OURS), ["gpukit"], padding=3)
        if peers := named("us peer ", race):
            best = min(peers, key=peers.get)
            axes.bar_label(axes.barh(row + 0.2, share(race, peers[best]), 0.4, color=THEIRS), [best], padding=3)
    axes.set_yticks(range(len(HEADLINES)), HEADLINES)
    axes.invert_yaxis()
    axes.set(xlim=(0, 120), xlabel="percent of read or copy speed, beside the best peer")
    return figure


def sizes(races):
    figure, panels = plt.subplots(1, 2, figsize=(8, 3.2), sharey=True)
    for axes, work in zip(panels, ("sum", "add")):
        for clock in ("stream", "graph", "host"):
            sweep = matching(f"{work}, any size, {clock} clock/f32", races)
            ratios = [min(named("us peer ", race).values()) / race["us gpukit"] for race in sweep]
            axes.plot([race["bytes"] for race in sweep], ratios, marker=".", label=f"{clock} clock")
        axes.axhline(1, color=THEIRS)
        axes.set(xscale="log", xlabel=f"bytes moved by a float {work}")
    panels[0].set_ylabel("CUB's best time over gpukit's")
    panels[1].legend()
    return figure


def heat_map(races):
    shares = {}
    for race in matching("transpose heat map", races):
        size, rows, cols = map(int, re.search(r"/(\d+)B (\d+)x(\d+)", race["name"]).groups())
        shape = (0, cols, f"N×{cols}") if cols < rows else (1, -rows, f"{rows}×N")  # from tall to wide
        for order, (who, counter) in enumerate((("gpukit", "us gpukit"), ("cuBLAS", "us peer cuBLAS"))):
            if counter in race:
                shares.setdefault((order, size, f"{who}, {size} B"), {})[shape] = share(race, race[counter])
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


def main(results, folder):
    reports = json.loads(results.read_text())
    races = [race for report in reports for race in report["benchmarks"]]
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "gpukit", "font.size": 9, "figure.autolayout": True})
    for chart in (headlines, sizes, heat_map):
        figure = chart(races)
        figure.suptitle(reports[0]["context"]["gpu"])
        figure.savefig(folder / f"{chart.__name__}.svg", metadata={"Date": None})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))
