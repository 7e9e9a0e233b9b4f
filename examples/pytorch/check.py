#!/usr/bin/env python3
"""Builds extension.cu against an installed gpukit, and checks its operators against PyTorch's own.

    cmake --preset package && cmake --install build/package --prefix PREFIX && examples/pytorch/check.py PREFIX
"""
import sys
from pathlib import Path

import torch
from torch.testing import assert_close
from torch.utils.cpp_extension import load


def check(x):
    gpukit = torch.ops.gpukit
    assert torch.equal(gpukit.minmax(x), torch.stack(x.aminmax()))
    for axis in range(x.ndim):
        assert_close(gpukit.sum(x, axis).double(), x.double().sum(axis), rtol=2**-20, atol=0)
        assert torch.equal(gpukit.amax(x, axis), x.amax(axis))
    axes = torch.randperm(x.ndim).tolist()
    assert torch.equal(gpukit.permute(x, axes), x.permute(axes))


def main(prefix):
    source = Path(__file__).with_name("extension.cu")
    load("gpukit_example", [str(source)], extra_include_paths=[str(prefix / "include")], is_python_module=False)
    torch.manual_seed(1)
    with torch.cuda.stream(torch.cuda.Stream()):
        for dtype in (torch.float32, torch.float16, torch.uint8):
            x = (255 * torch.rand(9, 33, 65, 130, device="cuda")).to(dtype)
            for layout in (x, x.flatten(), x[1:, ::2, 3:, 1:-2], x[..., 7], x.transpose(1, 3), x[:1].expand_as(x)):
                check(layout)
    print("gpukit agrees with PyTorch on contiguous, sliced, transposed and expanded tensors")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
