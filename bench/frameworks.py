#!/usr/bin/env python3
"""Adds PyTorch, JAX and CuPy, where installed, as peers to a result file: frameworks.py RESULTS.json [REGEX]

It takes the sums, extremes, axis reductions and transposes of 256 MiB and more, where Python's own time does not
count, and runs each framework in a process of its own on the same GPU.
"""
import importlib.util
import json
import multiprocessing
import re
import statistics
import sys
import time
from pathlib import Path

TYPES = {"u8": "uint8", "i8": "int8", "i16": "int16", "i32": "int32", "f16": "float16", "f32": "float32"}
TYPES_BY_SIZE = {"1": "uint8", "2": "float16", "4": "float32"}


def work_of(race):
    """(operation, type, shape, axes), or None for a race that has no counterpart here."""
    name = race["name"]
    if race.get("bytes", 0) < 256 << 20:
        return None
    found = re.match(r"(sum|minmax|argmax)\b[^/]*/(\w+) \w+( random[\w, ]*)?/", name)
    if found and (dtype := TYPES.get(found[2])):
        return found[1], dtype, (int(race["bytes"]) * 8 // int(found[2][1:]),), 0
    found = re.match(r"(?:rows|columns|middle)[^/]*, (\w+)/(\w+) (\d+) x (\d+) x (\d+)/", name)
    if found and (dtype := TYPES.get(found[2])):
        return found[1], dtype, tuple(map(int, found.groups()[2:])), 1
    found = re.match(r"(?:transpose|permute)[^/]*/(\d+)B ([\dx]+) (\d+)/", name)
    if found and (dtype := TYPES_BY_SIZE.get(found[1])):
        return "permute", dtype, tuple(map(int, found[2].split("x"))), tuple(map(int, found[3]))
    return None


# Each gives a function that starts the work, and one that waits for its result.


def with_torch(operation, dtype, shape, axes):
    import torch

    x = torch.randint(0, 100, shape, dtype=getattr(torch, dtype), device="cuda")
    calls = {
        "sum": lambda: x.sum(axes),
        "minmax": lambda: x.aminmax(dim=axes if x.ndim > 1 else None),
        "argmax": lambda: x.argmax(axes),
        "permute": lambda: x.permute(axes).contiguous(),
    }
    return calls[operation], lambda _: torch.cuda.synchronize()


def numpy_style(operation, axes):
    return {
        "sum": lambda x: x.sum(axes),
        "minmax": lambda x: (x.min(axes), x.max(axes)),
        "argmax": lambda x: x.argmax(axes),
        "permute": lambda x: x.transpose(axes).flatten(),
    }[operation]


def with_jax(operation, dtype, shape, axes):
    import jax

    x = jax.jit(lambda key: (jax.random.bits(key, shape, "uint8") % 100).astype(dtype))(jax.random.key(1))
    call = jax.jit(numpy_style(operation, axes))
    return lambda: call(x), jax.block_until_ready


def with_cupy(operation, dtype, shape, axes):
    import cupy

    x = cupy.random.randint(0, 100, shape, dtype="int32").astype(dtype)
    call = numpy_style(operation, axes if x.ndim > 1 else None)
    return lambda: call(x), lambda _: cupy.cuda.Device().synchronize()


def microseconds(prepare, work):
    start, wait = prepare(*work)

    def turn(calls):
        begin = time.perf_counter()
        for _ in range(calls):
            result = start()
        wait(result)
        return 1e6 * (time.perf_counter() - begin) / calls

    turn(1)
    once = turn(1)
    return once if once > 1e4 else statistics.median(turn(10) for _ in range(3))


def main(path, pattern=""):
    reports = json.loads(path.read_text())
    races = [race for report in reports for race in report["benchmarks"] if work_of(race) and re.search(pattern, race["name"])]
    for peer, module, prepare in (("PyTorch", "torch", with_torch), ("JAX", "jax", with_jax), ("CuPy", "cupy", with_cupy)):
        if importlib.util.find_spec(module) is None:
            print(f"{peer} is not installed", file=sys.stderr)
            continue
        with multiprocessing.Pool(1) as process:
            for race in races:
                race[f"us peer {peer}"] = process.apply(microseconds, (prepare, work_of(race)))
    path.write_text(json.dumps(reports, indent=2))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:3])
