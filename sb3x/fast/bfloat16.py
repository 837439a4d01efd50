"""Convolutions and wide products in bfloat16. Weights, losses and optimizers stay in float32."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, Literal

import torch as th
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from sb3x.errors import InputError, notify

Choice = bool | Literal["auto"]

# Below these, the casts cost more than they save. A narrow layer is also most often a head, whose
# values need more than three digits.
_LEAST_SIDE, _LEAST_MULTIPLICATIONS = 64, 8_000_000

_is_on = ContextVar("bfloat16", default=False)
is_on = _is_on.get


def is_wanted(choice: Choice, device: th.device) -> bool:
    if choice not in (False, True, "auto"):
        raise InputError(f"bfloat16 must be true, false or auto, not {choice!r}.")
    if not choice or has_bfloat16(device):
        return bool(choice)
    if choice != "auto":
        notify(f"bfloat16 has no effect: this {device.type} has no instructions for it.")
    return False


def has_bfloat16(device: th.device) -> bool:
    """Elsewhere torch emulates it, which is slower than float32."""
    if device.type == "cuda":
        return th.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and th.cpu._is_avx512_bf16_supported()


def pays(rows: int, inner: int, columns: int) -> bool:
    """For a product of matrices with these sides."""
    is_wide = min(rows, inner, columns) >= _LEAST_SIDE
    return is_wide and rows * inner * columns >= _LEAST_MULTIPLICATIONS


@contextmanager
def turned_on(in_torch: bool) -> Iterator[None]:
    """Code that only asks `is_on` is spared the watch on each of torch's calls."""
    token = _is_on.set(True)
    try:
        with _Layers() if in_torch else nullcontext():
            yield
    finally:
        _is_on.reset(token)


def all_through(net: Callable[..., th.Tensor], device: th.device, *inputs: Any) -> th.Tensor:
    """`net(*inputs)`. While bfloat16 is on, what passes between its layers stays in that too."""
    if not is_on():
        return net(*inputs)
    with th.autocast(device.type, th.bfloat16, cache_enabled=False):
        return net(*inputs).float()


class _Layers(TorchFunctionMode):
    """Each layer still gives float32, so this suits any net. `autocast` would round heads too."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (F.linear, F.conv2d) and not kwargs and _suits(*args[:2]):
            rounded = [each.bfloat16() if th.is_tensor(each) else each for each in args]
            return func(*rounded).float()
        return func(*args, **kwargs or {})


def _suits(inputs: th.Tensor, weight: th.Tensor) -> bool:
    if inputs.dtype != th.float32 or th.is_autocast_enabled(inputs.device.type):
        return False
    return weight.ndim == 4 or (weight.ndim == 2 and pays(inputs[..., 0].numel(), *weight.shape))
