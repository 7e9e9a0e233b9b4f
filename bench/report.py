#!/usr/bin/env python3
"""Gathers, prints and compares result files."""

import argparse
import signal
import sys
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

from results import Race, Results

NOISE = 0.05
WORST_LISTED = 10


def describe(race: Race) -> str:
    if race.error:
        return f"FAILED: {race.error}"
    text = f"{race.time:9.2f} us {race.bytes / race.time / 1e3:6.0f} GB/s"
    text += "".join(f"  {time / race.time:6.1%} of {name}" for name, time in race.ceilings.items())
    return text + "".join(f"  | {name} {time:.2f} us {time / race.time:.2f}x" for name, time in race.peers.items())


def print_group(group: str, races: list[Race]) -> None:
    print(f"\n{group}")
    for race in races:
        print(f"  {race.case:40} {describe(race)}")
    if len(shares := [race.share for race in races if race.share]) > 1:
        print(f"  = share: geometric mean {geometric_mean(shares):.1%}, worst {min(shares):.1%}")
    if len(ratios := [race.ratio for race in races if race.ratio]) > 1:
        print(f"  = against the best peer: geometric mean {geometric_mean(ratios):.2f}x, worst {min(ratios):.2f}x")


def print_worst(title: str, figures: list[tuple[float, str]]) -> None:
    if figures:
        print(f"\n{title}")
    for figure, name in sorted(figures)[:WORST_LISTED]:
        print(f"  {figure:5.2f}  {name}")


def show(results: Results) -> None:
    print(results.gpu)
    groups: dict[str, list[Race]] = defaultdict(list)
    for race in results.races:
        groups[race.group].append(race)
    for group, races in groups.items():
        print_group(group, races)
    print_worst("The worst shares of the ceiling", [(race.share, race.name) for race in results.races if race.share])
    print_worst("The worst ratios to the best peer", [(race.ratio, race.name) for race in results.races if race.ratio])


def is_no_slower(old: Results, new: Results) -> bool:
    """Lists the cases that have changed. Files with no case in common do not pass."""
    before = {race.name: race.time for race in old.races if not race.error}
    common = [race for race in new.races if race.name in before]
    slower = 0
    for race in common:
        if race.error:
            slower += 1
            print(f"FAILED  {race.name}: {race.error}")
        elif abs(change := race.time / before[race.name] - 1) > NOISE:
            slower += change > 0
            verdict = "SLOWER" if change > 0 else "faster"
            print(f"{verdict}  {race.name}: {before[race.name]:.2f} us to {race.time:.2f} us, {change:+.0%}")
    print(f"{slower} of {len(common)} cases in both files are slower")
    return bool(common) and slower == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    gather = commands.add_parser("gather", help="joins the reports of several programs")
    gather.add_argument("out", type=Path)
    gather.add_argument("reports", type=Path, nargs="+")
    commands.add_parser("show", help="prints each group, and then the worst").add_argument("results", type=Path)
    compare = commands.add_parser("compare", help="fails if a case has become slower")
    compare.add_argument("old", type=Path)
    compare.add_argument("new", type=Path)
    given = parser.parse_args()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # so that `show | head` ends quietly
    if given.command == "gather":
        Results.load(*given.reports).save(given.out)
    elif given.command == "show":
        show(Results.load(given.results))
    else:
        sys.exit(not is_no_slower(Results.load(given.old), Results.load(given.new)))


if __name__ == "__main__":
    main()
