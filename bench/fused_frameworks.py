#!/usr/bin/env python3
"""Adds PyTorch, torch.compile and JAX as peers to the jobs of fused.cu: fused_frameworks.py RESULTS.json [REGEX]

PyTorch's calls are replayed from a graph, so that Python's own time does not count. JAX has no such replay, and races
only the large jobs. Each job and shape compiles anew, which takes seconds, so a REGEX is worth giving.
"""

import importlib.util
import json
import multiprocessing
import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

TYPES = {"bf16": "bfloat16", "f16": "float16", "f32": "float32"}
AXES = (1, 3)
EPSILON = 1e-5
LARGEST_FP8 = 448
CALLS = 10


class Job(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]  # slabs, height, across and width, as in support/by_hand.cuh


def job_of(race_name: str) -> Job | None:
    found = re.search(r", (softmax|RMS norm|layer norm|quantise)/(\w+) \[([\d, ]+)\]", race_name)
    return Job(found[1], TYPES[found[2]], tuple(map(int, found[3].split(",")))) if found else None


def median_microseconds(run_calls_and_wait: Callable[[], object]) -> float:
    def turn() -> float:
        begin = time.perf_counter()
        run_calls_and_wait()
        return 1e6 * (time.perf_counter() - begin) / CALLS

    turn()
    return statistics.median(turn() for _ in range(5))


def time_torch(job: Job, compiles: bool) -> float:
    import torch
    from torch.nn import functional

    x = torch.rand(job.shape, dtype=getattr(torch, job.dtype), device="cuda") * 2 - 1
    gain, bias = torch.rand((2, job.shape[3]), dtype=x.dtype, device="cuda")
    is_rows = job.shape[1] == 1

    # Each takes PyTorch's own kernel where it has one.
    def softmax(x: Any) -> Any:
        if is_rows or job.shape[3] == 1:
            return x.softmax(3 if is_rows else 1)
        return (x.float() - x.float().logsumexp(AXES, keepdim=True)).exp().to(x.dtype)

    def rms_norm(x: Any) -> Any:
        if is_rows:
            return functional.rms_norm(x, gain.shape, gain, EPSILON)
        return (x * (x.float().square().mean(AXES, keepdim=True) + EPSILON).rsqrt() * gain).to(x.dtype)

    def layer_norm(x: Any) -> Any:
        if is_rows:
            return functional.layer_norm(x, gain.shape, gain, bias, EPSILON)
        variance, mean = torch.var_mean(x.float(), AXES, correction=0, keepdim=True)
        return ((x - mean) * (variance + EPSILON).rsqrt() * gain + bias).to(x.dtype)

    def quantise(x: Any) -> Any:
        scale = LARGEST_FP8 / x.abs().amax(AXES, keepdim=True).float().clamp(min=EPSILON)
        return (x * scale).to(torch.float8_e4m3fn), scale

    call = {"softmax": softmax, "RMS norm": rms_norm, "layer norm": layer_norm, "quantise": quantise}[job.name]
    if compiles:
        torch.compiler.reset()
        call = torch.compile(call, dynamic=False)
    call(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(CALLS):
            call(x)
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))

    def turn() -> float:
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(1e3 * start.elapsed_time(end) / CALLS)

    return statistics.median(turn() for _ in range(5))


def time_jax(job: Job) -> float:
    import jax
    from jax import numpy

    x = jax.random.uniform(jax.random.key(1), job.shape, job.dtype, -1, 1)
    gain, bias = jax.random.uniform(jax.random.key(2), (2, job.shape[3]), job.dtype)

    def compute(narrow: Any, gain: Any, bias: Any) -> Any:
        x = narrow.astype("float32")
        if job.name == "quantise":
            scale = LARGEST_FP8 / numpy.maximum(abs(x).max(AXES, keepdims=True), EPSILON)
            return (x * scale).astype(numpy.float8_e4m3fn), scale
        if job.name == "softmax":
            return jax.nn.softmax(x, AXES).astype(job.dtype)
        if job.name == "RMS norm":
            return (x * jax.lax.rsqrt((x * x).mean(AXES, keepdims=True) + EPSILON) * gain).astype(job.dtype)
        return (jax.nn.standardize(x, AXES, epsilon=EPSILON) * gain + bias).astype(job.dtype)

    call = jax.jit(compute)
    return median_microseconds(lambda: jax.block_until_ready([call(x, gain, bias) for _ in range(CALLS)]))


def main(path: Path, pattern: str = "") -> None:
    reports = json.loads(path.read_text())
    races = [race for report in reports for race in report["benchmarks"] if re.search(pattern, race["name"])]
    jobs = [(race, job) for race in races if (job := job_of(race["name"]))]
    if importlib.util.find_spec("torch"):
        with multiprocessing.Pool(1) as process:
            for race, job in jobs:
                race["us peer PyTorch"] = process.apply(time_torch, (job, False))
                race["us peer torch.compile"] = process.apply(time_torch, (job, True))
    if importlib.util.find_spec("jax"):
        with multiprocessing.Pool(1) as process:
            for race, job in jobs:
                if race["bytes"] >= 256 << 20:
                    race["us peer JAX"] = process.apply(time_jax, (job,))
    path.write_text(json.dumps(reports, indent=2))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:3])
