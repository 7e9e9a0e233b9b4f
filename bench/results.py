"""Result files: a JSON list of Google Benchmark's reports, in which support/race.cu leaves each time as a counter."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

KEPT_KEYS = ("name", "label", "error_message", "bytes", "us ")


class Work(NamedTuple):
    """What a race computes."""

    operation: str
    type: str
    shape: tuple[int, ...]
    axes: tuple[int, ...]


@dataclass(frozen=True)
class Race:
    """Times are microseconds for one call."""

    entry: dict[str, Any]

    @property
    def name(self) -> str:
        return str(self.entry["name"]).partition("/iterations")[0]

    @property
    def group(self) -> str:
        return self.name.partition("/")[0]

    @property
    def case(self) -> str:
        return self.name.partition("/")[2]

    @property
    def error(self) -> str | None:
        return self.entry.get("error_message")

    @property
    def bytes(self) -> float:
        return float(self.entry["bytes"])

    @property
    def time(self) -> float:
        return float(self.entry["us gpukit"])

    @property
    def peers(self) -> dict[str, float]:
        return self._times("us peer ")

    @property
    def ceilings(self) -> dict[str, float]:
        return self._times("us ceiling ")

    @property
    def share(self) -> float | None:
        """The ceiling's time over gpukit's."""
        return min(self.ceilings.values()) / self.time if self.ceilings else None

    @property
    def ratio(self) -> float | None:
        """The best peer's time over gpukit's."""
        return min(self.peers.values()) / self.time if self.peers else None

    @property
    def work(self) -> Work | None:
        if "label" not in self.entry:
            return None
        label = json.loads(self.entry["label"])
        return Work(label["operation"], label["type"], tuple(label["shape"]), tuple(label["axes"]))

    def add_peer(self, name: str, time: float) -> None:
        self.entry[f"us peer {name}"] = time

    def _times(self, prefix: str) -> dict[str, float]:
        return {key.removeprefix(prefix): time for key, time in self.entry.items() if key.startswith(prefix)}


@dataclass(frozen=True)
class Results:
    gpu: str
    races: list[Race]

    @staticmethod
    def load(*paths: Path) -> "Results":
        """Also takes the lone report of one program, which is empty if a filter left it no races."""
        contents = [json.loads(path.read_text() or "[]") for path in paths]
        reports = [report for each in contents for report in (each if isinstance(each, list) else [each])]
        gpus = sorted({report["context"]["gpu"] for report in reports})
        return Results("; ".join(gpus), [Race(entry) for report in reports for entry in report["benchmarks"]])

    def save(self, path: Path) -> None:
        """Writes a race a line, and leaves out what describes the host."""

        def line(race: Race) -> str:
            kept = {key: value for key, value in race.entry.items() if key.startswith(KEPT_KEYS)} | {"name": race.name}
            return json.dumps({key: round(x, 3) if isinstance(x, float) else x for key, x in kept.items()})

        lines = ",\n".join(map(line, self.races))
        path.write_text(f'[{{"context": {json.dumps({"gpu": self.gpu})}, "benchmarks": [\n{lines}\n]}}]\n')
