#!/usr/bin/env python3
"""Adds PyTorch, torch.compile, JAX and CuPy, where installed, as peers: frameworks.py RESULTS.json [REGEX]

Each runs in a process of its own on the same GPU. PyTorch's calls replay from a graph, so Python's time does not
count. JAX and CuPy have no such replay, and race only large jobs. Each job and shape compiles anew, which takes
seconds, so a REGEX for the races' names is worth giving.
"""

import importlib.util
import math
import multiprocessing
import re
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from framework_jobs import FUSED, PLAIN, numpy_style, torch_style
from results import Race, Results, Work

CALLS = 10
TURNS = 5
LARGE_BYTES = 256 << 20
SLOW_MICROSECONDS = 5e3
TYPES = {"u8": "uint8", "i8": "int8", "i16": "int16", "i32": "int32"}
TYPES |= {"f16": "float16", "bf16": "bfloat16", "f32": "float32"}
TYPES |= {"u16": "float16", "u32": "float32"}  # only ever moved, so any type of their width serves


def unit(work: Work) -> float:
    """Scales data below 1 where it goes into exponentials, whose subnormal results would slow a peer's division."""
    return 0.01 if work.operation in FUSED else 1


def median_microseconds(turn: Callable[[], float]) -> float:
    """A peer that is very slow gets only one turn after warming up."""
    turn()
    first = turn()
    return first if first > SLOW_MICROSECONDS else statistics.median(turn() for _ in range(TURNS))


def host_turn(start: Callable[[], Any], wait: Callable[[Any], object]) -> float:
    begin = time.perf_counter()
    wait([start() for _ in range(CALLS)])
    return 1e6 * (time.perf_counter() - begin) / CALLS


def check_torch_style(work: Work) -> None:
    """Raises unless both ways to write the job agree on a small array. NumPy has no fp8 and no lists of tensors."""
    import numpy
    import torch

    if work.operation in ("quantise", "norms"):
        return
    x = torch.rand([min(extent, 5) for extent in work.shape])
    gain, bias = torch.rand(2, x.shape[-1])
    found = torch_style(work)(x, gain, bias)
    expected = numpy_style(work, numpy)(x.numpy(), gain.numpy(), bias.numpy())
    numpy.testing.assert_allclose(numpy.ravel(found), numpy.ravel(expected), rtol=1e-2, atol=1e-3)


def time_torch(work: Work, compiles: bool) -> float:
    import torch

    def drawn(*shape: int) -> Any:
        dtype = getattr(torch, TYPES[work.type])
        return (torch.randint(1, 100, shape, dtype=torch.int8, device="cuda") * unit(work)).to(dtype)

    check_torch_style(work)
    x = [drawn(size) for size in work.shape] if work.operation == "norms" else drawn(*work.shape)
    gain, bias = drawn(2, work.shape[-1] if work.operation in FUSED else 1)
    torch.compiler.reset()
    job = torch.compile(torch_style(work), dynamic=False) if compiles else torch_style(work)
    job(x, gain, bias)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(CALLS):
            job(x, gain, bias)
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))

    def turn() -> float:
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(1e3 * start.elapsed_time(end) / CALLS)

    return median_microseconds(turn)


def time_jax(work: Work) -> float:
    import jax

    def drawn(*shape: int) -> Any:
        return jax.jit(lambda key: (jax.random.bits(key, shape, "uint8") % 100 * unit(work)).astype(dtype))(key)

    key, dtype = jax.random.key(1), TYPES[work.type]
    gain = drawn(work.shape[-1]) if work.operation in FUSED else 0
    start = partial(jax.jit(numpy_style(work, jax.numpy)), drawn(*work.shape), gain, gain)
    return median_microseconds(partial(host_turn, start, jax.block_until_ready))


def time_cupy(work: Work) -> float:
    import cupy

    x = cupy.random.randint(0, 100, work.shape, dtype="int32").astype(TYPES[work.type])
    start = partial(numpy_style(work, cupy), x, None, None)
    return median_microseconds(partial(host_turn, start, lambda _: cupy.cuda.Device().synchronize()))


class Peer(NamedTuple):
    name: str
    module: str
    time: Callable[[Work], float]
    operations: tuple[str, ...]
    least_bytes: int

    def takes(self, race: Race, work: Work) -> bool:
        if work.operation not in self.operations or work.type not in TYPES:
            return False
        if self.module == "cupy" and work.type == "bf16":
            return False
        if work.operation in ("minmax", "argmax") and len(work.axes) > 1:
            return False
        if self.module == "jax" and math.prod(work.shape) >= 1 << 31:
            return False
        # A small job's time from a graph compares only with gpukit's from a graph.
        return race.bytes >= LARGE_BYTES or (race.bytes >= self.least_bytes and "graph clock" in race.group)


PEERS = (
    Peer("PyTorch", "torch", partial(time_torch, compiles=False), (*PLAIN, *FUSED, "norms"), 0),
    Peer("torch.compile", "torch", partial(time_torch, compiles=True), (*PLAIN, *FUSED), 0),
    Peer("JAX", "jax", time_jax, (*PLAIN, *FUSED), LARGE_BYTES),
    Peer("CuPy", "cupy", time_cupy, PLAIN, LARGE_BYTES),
)


def main(path: Path, pattern: str = "") -> None:
    results = Results.load(path)
    chosen = [(race, race.work) for race in results.races if race.work and re.search(pattern, race.name)]
    for peer in PEERS:
        if importlib.util.find_spec(peer.module) is None:
            print(f"{peer.name} is not installed", file=sys.stderr)
            continue
        with multiprocessing.Pool(1) as process:
            for race, work in chosen:
                if peer.takes(race, work):
                    race.add_peer(peer.name, process.apply(peer.time, (work,)))
        results.save(path)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:3])
