"""The work of a race as a user of each framework would write it. A job takes an array, a gain and a bias."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from results import Work

Job = Callable[[Any, Any, Any], Any]

EPSILON = 1e-5
LARGEST_FP8 = 448
PLAIN = ("sum", "minmax", "argmax", "permute")
FUSED = ("softmax", "RMS norm", "layer norm", "quantise")


def numpy_style(work: Work, numpy: ModuleType) -> Job:
    """For NumPy, CuPy and jax.numpy."""
    axes = work.axes
    reduced = None if len(work.shape) == 1 else axes[0] if len(axes) == 1 else axes

    def softmax(x: Any, _gain: Any, _bias: Any) -> Any:
        terms = numpy.exp(x.astype("float32") - x.max(axes, keepdims=True))
        return (terms / terms.sum(axes, keepdims=True)).astype(x.dtype)

    def rms_norm(x: Any, gain: Any, _bias: Any) -> Any:
        mean_square = numpy.square(x.astype("float32")).mean(axes, keepdims=True)
        return (x * (mean_square + EPSILON) ** -0.5 * gain).astype(x.dtype)

    def layer_norm(x: Any, gain: Any, bias: Any) -> Any:
        mean = x.astype("float32").mean(axes, keepdims=True)
        variance = numpy.square(x.astype("float32")).mean(axes, keepdims=True) - mean * mean
        return ((x - mean) * (variance + EPSILON) ** -0.5 * gain + bias).astype(x.dtype)

    def quantise(x: Any, _gain: Any, _bias: Any) -> Any:
        scale = LARGEST_FP8 / numpy.maximum(abs(x).max(axes, keepdims=True).astype("float32"), EPSILON)
        return (x * scale).astype("float8_e4m3fn"), scale

    jobs: dict[str, Job] = {
        "sum": lambda x, *_: x.sum(reduced),
        "minmax": lambda x, *_: (x.min(reduced), x.max(reduced)),
        "argmax": lambda x, *_: x.argmax(reduced),
        "permute": lambda x, *_: x.transpose(axes).flatten(),
        "softmax": softmax,
        "RMS norm": rms_norm,
        "layer norm": layer_norm,
        "quantise": quantise,
    }
    return jobs[work.operation]


def torch_style(work: Work) -> Job:
    """Each takes PyTorch's own kernel where it has one."""
    import torch
    from torch.nn import functional

    axes = work.axes
    long_axes = [axis for axis in axes if work.shape[axis] > 1]
    is_rows = long_axes == [len(work.shape) - 1]

    def softmax(x: Any, _gain: Any, _bias: Any) -> Any:
        if len(long_axes) == 1:
            return x.softmax(long_axes[0])
        return (x.float() - x.float().logsumexp(axes, keepdim=True)).exp().to(x.dtype)

    def rms_norm(x: Any, gain: Any, _bias: Any) -> Any:
        if is_rows:
            return functional.rms_norm(x, gain.shape, gain, EPSILON)
        return (x * (x.float().square().mean(axes, keepdim=True) + EPSILON).rsqrt() * gain).to(x.dtype)

    def layer_norm(x: Any, gain: Any, bias: Any) -> Any:
        if is_rows:
            return functional.layer_norm(x, gain.shape, gain, bias, EPSILON)
        variance, mean = torch.var_mean(x.float(), axes, correction=0, keepdim=True)
        return ((x - mean) * (variance + EPSILON).rsqrt() * gain + bias).to(x.dtype)

    def quantise(x: Any, _gain: Any, _bias: Any) -> Any:
        scale = LARGEST_FP8 / x.abs().amax(axes, keepdim=True).float().clamp(min=EPSILON)
        return (x * scale).to(torch.float8_e4m3fn), scale

    jobs: dict[str, Job] = {
        "sum": lambda x, *_: x.sum(axes),
        "minmax": lambda x, *_: x.aminmax(dim=axes[0] if x.ndim > 1 else None),
        "argmax": lambda x, *_: x.argmax(axes[0]),
        "permute": lambda x, *_: x.permute(axes).contiguous(),
        "softmax": softmax,
        "RMS norm": rms_norm,
        "layer norm": layer_norm,
        "quantise": quantise,
        "norms": lambda tensors, *_: torch._foreach_norm(tensors),
    }
    return jobs[work.operation]
