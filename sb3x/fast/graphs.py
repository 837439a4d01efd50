"""Replays whole updates as CUDA graphs, which spares a GPU the launch of each small kernel."""

import gc
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import torch as th

from sb3x.errors import InputError, notify
from sb3x.fast.gate import is_watched
from sb3x.networks.optimization import Descent

_Outputs = TypeVar("_Outputs")

# These updates run plainly, so that optimizers and libraries have made their state by the capture.
WARM_UP_RUNS = 3


def make_descent(device: th.device, cuda_graph: bool) -> Descent:
    if cuda_graph and device.type == "cuda":
        return GraphDescent(CudaRecorder(device))
    if cuda_graph:
        notify(f"cuda_graph has no effect on the device {device}. It needs device='cuda'.")
    return Descent()


class CudaRecorder:
    """All that is asked of CUDA itself. Warm-up and capture share one side stream."""

    def __init__(self, device: th.device) -> None:
        self.device = device
        self._stream = th.cuda.Stream(device)

    def rehearse(self, work: Callable[[], Any]) -> Any:
        main = th.cuda.current_stream(self.device)
        self._stream.wait_stream(main)
        with th.cuda.stream(self._stream):
            outputs = work()
        main.wait_stream(self._stream)
        return outputs

    def record(self, work: Callable[[], Any]) -> tuple[Any, Callable[[], None]]:
        """Does not run `work`. Gives the outputs that a replay fills, and the replay."""
        gc.collect()  # An old graph that was freed during the capture would spoil it.
        graph = th.cuda.CUDAGraph()
        with th.cuda.device(self.device), th.cuda.graph(graph, stream=self._stream):
            outputs = work()
        return outputs, graph.replay


class GraphDescent(Descent):
    """Keeps a graph for each update and each signature of its arguments.

    A graph reads fixed addresses and runs no Python. So tensors and floats among the arguments, and
    the learning rates, are copied to tensors of its own before each replay.
    """

    def __init__(self, recorder: CudaRecorder) -> None:
        super().__init__()
        self._recorder = recorder
        self._is_watched = False
        self._reset()

    def start_afresh(self, policy: th.nn.Module) -> None:
        self._reset()
        self._is_watched = is_watched(policy)

    def run(self, update: Callable[..., _Outputs], *arguments: Any) -> _Outputs:
        if self._is_watched:  # A replay would call no hook.
            return update(*arguments)
        if any(rates.is_stale for rates in self._rates.values()):
            self._reset()
        key = update, _signature(arguments)
        if key not in self._inputs:
            self._inputs[key] = _map(self._room_for, arguments)
        inputs = self._inputs[key]
        _map(_fill, inputs, arguments)
        for rates in self._rates.values():
            rates.refresh()

        self._n_runs[key] += 1
        if self._n_runs[key] <= WARM_UP_RUNS:
            return _map(_copy, self._recorder.rehearse(lambda: update(*inputs)))
        if key not in self._graphs:
            self._graphs[key] = self._record(lambda: update(*inputs))
        outputs, replay = self._graphs[key]
        replay()
        return _map(_copy, outputs)

    def step(self, optimizer: th.optim.Optimizer) -> None:
        if optimizer not in self._rates or self._rates[optimizer].is_stale:
            self._rates[optimizer] = _DeviceRates(optimizer, self._recorder.device)
            self._graphs.clear()
        with self._rates[optimizer].in_use():
            optimizer.step()

    def _reset(self) -> None:
        self._inputs: dict[Hashable, Any] = {}
        self._n_runs: Counter[Hashable] = Counter()
        self._graphs: dict[Hashable, tuple[Any, Callable[[], None]]] = {}
        self._rates: dict[th.optim.Optimizer, _DeviceRates] = {}

    def _record(self, work: Callable[[], Any]) -> tuple[Any, Callable[[], None]]:
        try:
            return self._recorder.record(work)
        except RuntimeError as error:
            raise InputError(
                "The update cannot be recorded as a CUDA graph, perhaps because a layer of the "
                f"policy reads a value back from the GPU. Turn cuda_graph off. ({error})"
            ) from error

    def _room_for(self, value: Any) -> Any:
        if isinstance(value, th.Tensor):
            return th.empty_like(value, device=self._recorder.device)
        if isinstance(value, float):
            return th.empty((), device=self._recorder.device)
        return None if isinstance(value, np.ndarray) else value  # A graph cannot read the host.


class _DeviceRates:
    """Lends an optimizer learning rates on the device. What is saved of it stays as it was."""

    def __init__(self, optimizer: th.optim.Optimizer, device: th.device) -> None:
        if "capturable" not in optimizer.defaults:
            raise InputError(
                f"cuda_graph needs an optimizer that can be captured, such as Adam, AdamW or "
                f"RMSprop, and {type(optimizer).__name__} cannot."
            )
        self._optimizer, self._groups = optimizer, optimizer.param_groups
        self._rates = [th.tensor(float(group["lr"]), device=device) for group in self._groups]
        self._values = [group["lr"] for group in self._groups]
        is_fused = "fused" in optimizer.defaults
        self._options = {"capturable": True, "foreach": not is_fused}
        self._options |= {"fused": True} if is_fused else {}
        for state in optimizer.state.values():
            if "step" in state:
                state["step"] = state["step"].to(device)

    @property
    def is_stale(self) -> bool:
        """Loading a state replaces the groups, and the tensors that the graphs wrote to."""
        return self._optimizer.param_groups is not self._groups

    def refresh(self) -> None:
        for index, group in enumerate(self._groups):
            if group["lr"] != self._values[index]:
                self._values[index] = group["lr"]
                self._rates[index].fill_(group["lr"])

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self.refresh()  # For a step outside `run`. Inside it, nothing has changed.
        originals = [dict(group) for group in self._groups]
        for group, rate in zip(self._groups, self._rates, strict=True):
            group.update(self._options, lr=rate)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "This instance was constructed with capturable")
                yield
        finally:
            for group, original in zip(self._groups, originals, strict=True):
                group.update(original)


def _map(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Applies `function` to the leaves of like nests of dicts, lists and tuples."""
    if isinstance(tree, dict):
        return {key: _map(function, tree[key], *(other[key] for other in others)) for key in tree}
    if isinstance(tree, list | tuple):
        parts = [_map(function, *leaves) for leaves in zip(tree, *others, strict=True)]
        return getattr(tree, "_make", type(tree))(parts)
    return function(tree, *others)


def _signature(tree: Any) -> Hashable:
    if isinstance(tree, dict):
        return tuple((key, _signature(part)) for key, part in tree.items())
    if isinstance(tree, list | tuple):
        return tuple(map(_signature, tree))
    if isinstance(tree, th.Tensor):
        return tree.shape, tree.dtype
    return type(tree).__name__ if isinstance(tree, float | np.ndarray) else tree


def _fill(room: Any, value: Any) -> None:
    if isinstance(value, th.Tensor):
        room.copy_(value)
    elif isinstance(value, float):
        room.fill_(value)


def _copy(value: Any) -> Any:
    """The next replay overwrites the graph's own outputs."""
    return value.detach().clone() if isinstance(value, th.Tensor) else value
