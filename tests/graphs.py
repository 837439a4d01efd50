"""A stand-in for CUDA graphs, so that what would spoil one fails on a CPU too.

Like a graph, it records the kernels of one call without running them, and replays them on the same
tensors with no Python in between. It refuses whatever would make a GPU wait for the host.
"""

import importlib

import torch as th
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from sb3x.fast.graphs import GraphDescent

aten = th.ops.aten
SIZED_BY_VALUES = {aten.nonzero, aten.masked_select, aten._unique2, aten.equal, aten.is_nonzero}
INDEXING = {aten.index, aten.index_put, aten.index_put_}
HOST_READS = {"item", "tolist", "numpy", "cpu", "__bool__", "__float__", "__int__", "__index__"}


class _NoHostReads(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", None), kwargs or {}
        is_upload = name in ("tensor", "as_tensor") and not th.is_tensor(args[0])
        if name in HOST_READS or (is_upload and kwargs.get("device") != "cpu"):
            raise RuntimeError(f"{name} passes between the host and the device")
        return function(*args, **kwargs)


class _Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls, self.overwritten = [], []

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        kwargs, family = kwargs or {}, kernel.overloadpacket
        tensors = [value for value in tree_leaves((args, kwargs)) if th.is_tensor(value)]
        by_mask = family in INDEXING and any(
            index is not None and index.dtype == th.bool for index in args[1]
        )
        from_host = family is aten.lift_fresh and args[0].ndim > 0
        if family in SIZED_BY_VALUES or by_mask or from_host:
            raise RuntimeError(f"{kernel} passes between the host and the device")
        if kernel._schema.is_mutable:
            self.overwritten += [(tensor, tensor.clone()) for tensor in _written(kernel, args)]
        outputs = kernel(*args, **kwargs)
        known = {tensor.untyped_storage().data_ptr() for tensor in tensors}
        made = {
            place: tensor
            for place, tensor in enumerate(tree_leaves(outputs))
            if th.is_tensor(tensor) and tensor.untyped_storage().data_ptr() not in known
        }
        if made or (kernel._schema.is_mutable and th.Tag.inplace_view not in kernel.tags):
            self.calls.append((kernel, _pinned(args), _pinned(kwargs), _pinned(made)))
        return outputs

    @th.no_grad()
    def undo(self):
        for tensor, value in reversed(self.overwritten):
            tensor.data.copy_(value.view_as(tensor))

    @th.no_grad()
    def replay(self):
        for kernel, args, kwargs, made in self.calls:
            outputs = tree_leaves(kernel(*args, **kwargs))
            for place, tensor in made.items():
                tensor.copy_(outputs[place])


def _written(kernel, args):
    pairs = zip(kernel._schema.arguments, args, strict=False)
    written = [value for slot, value in pairs if slot.alias_info and slot.alias_info.is_write]
    return [value for value in tree_leaves(written) if th.is_tensor(value)]


def _pinned(tree):
    """Views that keep their shape, whatever is later done to the originals'."""
    return th.utils._pytree.tree_map_only(th.Tensor, aten.alias.default, tree)


class CpuRecorder:
    device = th.device("cpu")

    def __init__(self):
        self.n_replays = 0

    def rehearse(self, work):
        return work()

    def record(self, work):
        random_state, tape = th.get_rng_state(), _Tape()
        with _NoHostReads(), tape:
            outputs = work()
        tape.undo()
        th.set_rng_state(random_state)

        def replay():
            self.n_replays += 1
            tape.replay()

        return outputs, replay


def use_graphs(model, monkeypatch):
    """Gives `model` graphs on the CPU. The result counts their replays.

    A GPU never takes the numpy paths, so turn those off for the models that are compared.
    """
    for optimizer in ("adam", "rmsprop"):
        module = importlib.import_module(f"torch.optim.{optimizer}")
        monkeypatch.setattr(module, "_get_capturable_supported_devices", lambda **_: ["cpu"])
    recorder = CpuRecorder()
    model._descend = GraphDescent(recorder)
    return recorder
