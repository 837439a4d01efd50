"""What it takes to train a torch module's parameters from numpy."""

import functools
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch as th
from threadpoolctl import ThreadpoolController
from torch import nn

# Past this size the matrix products dominate, and torch's threads are worth more.
_MOST_PARAMETERS = 150_000


class FlatGradients:
    """One block for all gradients, so that clipping their norm takes two operations."""

    def __init__(self, parameters: Iterable[nn.Parameter]) -> None:
        owners = list(parameters)
        sizes = [parameter.numel() for parameter in owners]
        block = th.zeros(sum(sizes))
        self._block = block.numpy()
        self._tensors = {
            parameter: part.view_as(parameter)
            for parameter, part in zip(owners, block.split(sizes), strict=True)
        }
        self.arrays = {parameter: grad.numpy() for parameter, grad in self._tensors.items()}
        """Where to write each parameter's gradient."""

    def publish(self, max_norm: float | None) -> None:
        """Clip them as `clip_grad_norm_` does, and make them the parameters' `grad`."""
        block = self._block
        if max_norm is not None and (scale := max_norm / (np.sqrt(block.dot(block)) + 1e-6)) < 1.0:
            block *= scale
        for parameter, grad in self._tensors.items():
            if parameter.grad is not grad:
                parameter.grad = grad


def is_small_on_cpu(module: nn.Module) -> bool:
    size = sum(parameter.numel() for parameter in module.parameters())
    return size <= _MOST_PARAMETERS and is_on_cpu(module)


def is_on_cpu(module: nn.Module) -> bool:
    """And in float32."""
    return all(p.is_cpu and p.dtype == th.float32 for p in module.parameters())


def normal_like(values: np.ndarray) -> np.ndarray:
    """The noise that torch would draw, so that a seed gives the same on either path."""
    return th.randn_like(th.from_numpy(values)).numpy()


def one_blas_thread() -> AbstractContextManager[Any]:
    """Products this small lose by threads, and numpy does not heed `torch.set_num_threads`."""
    return _pools("blas").limit(limits=1)


def one_thread() -> AbstractContextManager[Any]:
    """torch's kernels too. On a small net their threads gain nothing, and spin while they wait."""
    return _pools("blas", "openmp").limit(limits=1)


@functools.cache
def _pools(*kinds: str) -> ThreadpoolController:
    return ThreadpoolController().select(user_api=list(kinds))
