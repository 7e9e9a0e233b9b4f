#!/usr/bin/env python3
"""Builds extension.cu against an installed gpukit, and checks its operators against PyTorch's own.

    cmake --preset package && cmake --install build/package --prefix PREFIX && examples/pytorch/check.py PREFIX
"""
import itertools
import sys
from pathlib import Path

import torch
from torch.testing import assert_close
from torch.utils.cpp_extension import load


def check(x: torch.Tensor) -> None:
    gpukit = torch.ops.gpukit
    assert torch.equal(gpukit.minmax(x), torch.stack(x.aminmax()))
    for axis in range(x.ndim):
        assert_close(gpukit.sum(x, axis).double(), x.double().sum(axis), rtol=2**-20, atol=0)
        assert torch.equal(gpukit.amax(x, axis), x.amax(axis))
        if x.is_floating_point():
            assert_close(gpukit.softmax(x, axis), x.softmax(axis))
    axes = torch.randperm(x.ndim).tolist()
    assert torch.equal(gpukit.permute(x, axes), x.permute(axes))


def check_segments(rows: torch.Tensor) -> None:
    offsets = torch.tensor([1, 2, 9, 10, len(rows) - 1], device="cuda")
    expected = [rows[begin:end].amax(0) for begin, end in itertools.pairwise(offsets.tolist())]
    assert torch.equal(torch.ops.gpukit.segment_max(rows, offsets), torch.stack(expected))


def check_list(tensors: list[torch.Tensor]) -> None:
    expected = torch.stack([tensor.double().square().sum() for tensor in tensors])
    assert_close(torch.ops.gpukit.sums_of_squares(tensors).double(), expected, rtol=2**-19, atol=0)


def main(prefix: Path) -> None:
    source = Path(__file__).with_name("extension.cu")
    load("gpukit_example", [str(source)], extra_include_paths=[str(prefix / "include")], is_python_module=False)
    torch.manual_seed(1)
    with torch.cuda.stream(torch.cuda.Stream()):
        for dtype in (torch.float32, torch.float16, torch.uint8):
            x = (255 * torch.rand(9, 33, 65, 130, device="cuda")).to(dtype)
            layouts = [x, x.flatten(), x[1:, ::2, 3:, 1:-2], x[..., 7], x.transpose(1, 3), x[:1].expand_as(x)]
            for layout in layouts:
                check(layout)
            check_list([*layouts, x[3], x[:0]])
            rows = x.flatten(0, 2)
            for layout in (rows, rows[5::3, 1:-2], rows.t(), rows[:, :1].expand(-1, 40)):
                check_segments(layout)
    print("gpukit agrees with PyTorch on contiguous, sliced, transposed and expanded tensors")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
