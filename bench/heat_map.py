#!/usr/bin/env python3
"""Draws docs/transpose_heat_map.svg from the benchmark's JSON:

bench_transpose --benchmark_filter='heat map' --benchmark_format=json | bench/heat_map.py > docs/transpose_heat_map.svg
"""
import json
import re
import sys

CELL_WIDTH, CELL_HEIGHT, LEFT = 52, 26, 110


def read_shares(report):
    """{(contender, element bytes): {(is wide, short side): share of copy}}"""
    shares = {}
    for race in report["benchmarks"]:
        size, rows, cols = map(int, re.search(r"/(\d+)B (\d+)x(\d+)", race["name"]).groups())
        for who, counter in (("gpukit", "us gpukit"), ("cuBLAS", "us peer cuBLAS")):
            if counter in race:
                shape = (rows < cols, min(rows, cols))
                shares.setdefault((who, size), {})[shape] = race["us ceiling copy"] / race[counter]
    return shares


def text(x, y, words, anchor="middle", colour="black"):
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def cell(x, y, share):
    lightness = 97 - 65 * min(share, 1)
    box = f'<rect x="{x}" y="{y}" width="{CELL_WIDTH - 2}" height="{CELL_HEIGHT - 2}" fill="hsl(210,70%,{lightness:.0f}%)"/>'
    return box + text(x + CELL_WIDTH // 2 - 1, y + 16, f"{100 * share:.0f}", colour="white" if share > 0.6 else "black")


def draw(report):
    shares = read_shares(report)
    # From tall through nearly square to wide.
    shapes = sorted(next(iter(shares.values())), key=lambda s: (s[0], -s[1] if s[0] else s[1]))
    parts = [text(10, 20, f"Transposes of 256 MiB, in percent of copy speed. {report['context']['gpu']}", "start")]
    for column, (wide, side) in enumerate(shapes):
        parts.append(text(LEFT + column * CELL_WIDTH + CELL_WIDTH // 2, 46, f"{side}×N" if wide else f"N×{side}"))
    y = 44
    for who in ("gpukit", "cuBLAS"):
        y += 10
        for size in sorted(size for name, size in shares if name == who):
            parts.append(text(LEFT - 8, y + 16, f"{who}, {size} B", "end"))
            parts += [cell(LEFT + i * CELL_WIDTH, y, shares[who, size][shape]) for i, shape in enumerate(shapes)]
            y += CELL_HEIGHT
    size = f'width="{LEFT + len(shapes) * CELL_WIDTH + 10}" height="{y + 10}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>"])


if __name__ == "__main__":
    print(draw(json.load(sys.stdin)))
