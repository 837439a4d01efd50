"""Running state as a zip of plain values: a JSON tree of names, and the bytes of each array.

An object is stored as its `state_dict()`, or if it has none, attribute by attribute. Either is read
back into an object that was built afresh.
"""

import copy
import dataclasses
import json
import pkgutil
import zipfile
from collections import deque
from collections.abc import Callable
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np
import torch as th
from gymnasium import Space
from stable_baselines3.common.vec_env import VecEnv

from sb3x.state.named import Part, Stateful, holder_of, load_state, report_unused

_TREE = "values.json"
_BLOCK = 2**20
_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
# The config determines these, or the model's zip holds them.
_BUILT = (Space, VecEnv, Enum, np.dtype, th.device, th.nn.Module, th.optim.Optimizer)
# Format 1 named attributes, most of them as their key with an underscore before it.
_KEYS_OF_FORMAT_1 = {"_terminated": "dones", "_current_progress_remaining": "progress_remaining"}
# It stored a buffer whole, even these, which follow from the settings.
_SETTINGS_IN_FORMAT_1 = {"_n_slots", "_n_rows", "_batch_shape", "_n_rollouts", "_device"}


def write_values(path: Path, values: Any) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        tree = json.dumps(_Writer(archive).node(values))
        archive.writestr(_TREE, tree, zipfile.ZIP_DEFLATED, compresslevel=1)


def read_values(path: Path, fresh: Any, device: th.device) -> Any:
    """The stored values. The objects that stand in the same places of `fresh` are filled in."""
    with zipfile.ZipFile(path) as archive:
        return _Reader(archive, device).value(json.loads(archive.read(_TREE)), fresh)


class _Writer:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive

    def node(self, value: Any) -> Any:
        match value:
            case np.generic():
                return {"type": "scalar", "dtype": value.dtype.str, "value": value.item()}
            case _ if isinstance(value, _BUILT):
                return {"type": "built"}
            case None | bool() | int() | float() | str():
                return value
            case bytes():
                return self._array(np.frombuffer(value, np.uint8)) | {"type": "bytes"}
            case th.Tensor():
                array = self._array(value.detach().cpu().numpy())
                return array | {"type": "tensor", "on_cpu": value.is_cpu}
            case np.ndarray() if value.dtype.hasobject:
                return {"type": "objects", "shape": value.shape, "items": self._items(value.flat)}
            case np.ndarray():
                return self._array(value)
            case np.random.Generator():
                return {"type": "generator", "state": self.node(value.bit_generator.state)}
            case slice():
                return {
                    "type": "slice",
                    "items": self._items([value.start, value.stop, value.step]),
                }
            case dict():
                return {"type": "dict", "items": [self._items(pair) for pair in value.items()]}
            case deque():
                return {"type": "deque", "maxlen": value.maxlen, "items": self._items(value)}
            case tuple() if hasattr(value, "_fields"):
                return {"type": "record", "class": _path_of(value), "items": self._items(value)}
            case list() | tuple() | set() | frozenset():
                return {"type": type(value).__name__, "items": self._items(value)}
        return self._object(value)

    def _items(self, values: Any) -> list[Any]:
        return [self.node(value) for value in values]

    def _object(self, value: Any) -> dict[str, Any]:
        if hasattr(value, "state_dict"):
            return {"type": "state", "state": self.node(value.state_dict())}
        if isinstance(value, type) or hasattr(value, "__qualname__"):  # A function.
            return {"type": "built"}
        if dataclasses.is_dataclass(value) and not hasattr(value, "__dict__"):
            names = [field.name for field in dataclasses.fields(value)]
        else:
            names = value._running_state() if hasattr(value, "_running_state") else vars(value)
        attributes = {name: self.node(getattr(*holder_of(value, name))) for name in names}
        return {"type": "object", "class": _path_of(value), "attributes": attributes}

    def _array(self, array: np.ndarray) -> dict[str, Any]:
        # The order of the axes in memory is kept, since it can change how a sum is rounded.
        axes = np.argsort([-abs(stride) for stride in array.strides], kind="stable").tolist()
        stored = array.transpose(axes)
        data = _bytes_of(np.ascontiguousarray(stored))
        member = zipfile.ZipInfo(f"arrays/{len(self._archive.filelist)}")
        if len(data) < _BLOCK:
            member.compress_type = zipfile.ZIP_DEFLATED
        # A buffer that is not yet full ends in zeros, which are left out.
        blocks = [data[start : start + _BLOCK] for start in range(0, len(data), _BLOCK)]
        while blocks and not blocks[-1].max():
            blocks.pop()
        with self._archive.open(member, "w", force_zip64=len(blocks) > 1) as file:
            for block in blocks:
                file.write(block.data)
        layout = {"dtype": array.dtype.str, "shape": stored.shape, "axes": axes}
        return {"type": "array", "file": member.filename, **layout}


class _Reader:
    def __init__(self, archive: zipfile.ZipFile, device: th.device) -> None:
        self._archive = archive
        self._device = device

    def value(self, node: Any, fresh: Any = None) -> Any:
        if not isinstance(node, dict):
            return node
        match node["type"]:
            case "built":
                return fresh
            case "scalar":
                return np.dtype(node["dtype"]).type(node["value"])
            case "bytes":
                return self._array(node).tobytes()
            case "tensor":
                tensor = th.from_numpy(self._array(node))
                if isinstance(fresh, th.Tensor):
                    return tensor.to(fresh.device)
                return tensor if node["on_cpu"] else tensor.to(self._device)
            case "objects":
                return np.fromiter(self._items(node), object).reshape(node["shape"])
            case "array":
                return self._array(node)
            case "generator":
                generator = np.random.default_rng() if fresh is None else fresh
                generator.bit_generator.state = self.value(node["state"])
                return generator
            case "slice":
                return slice(*self._items(node))
            case "dict":
                return self._dict(node, fresh if isinstance(fresh, dict) else {})
            case "deque":
                return deque(self._items(node, fresh), node["maxlen"])
            case "record":
                return _class_of(node, fresh)(*self._items(node, fresh))
            case "state":
                if fresh is None:
                    return None
                return load_state(fresh, self.value(node["state"], fresh.state_dict()))
            case "object":
                return self._object(node, fresh)
        collection: Callable[[list[Any]], Any] = _COLLECTIONS[node["type"]]
        return collection(self._items(node, fresh))

    def _items(self, node: dict[str, Any], fresh: Any = None) -> list[Any]:
        counterparts = iter(fresh if isinstance(fresh, list | tuple | deque) else ())
        return [self.value(item, next(counterparts, None)) for item in node["items"]]

    def _dict(self, node: dict[str, Any], fresh: dict[Any, Any]) -> dict[Any, Any]:
        values = copy.copy(fresh)  # For its class, which may be a defaultdict.
        values.clear()
        for key_node, item in node["items"]:
            key = self.value(key_node)
            values[key] = self.value(item, fresh.get(key))
        return values

    def _object(self, node: dict[str, Any], fresh: Any) -> Any:
        target = object.__new__(_class_of(node, fresh)) if fresh is None else fresh
        attributes = node["attributes"]
        if isinstance(fresh, Stateful):
            attributes = _from_format_1(attributes, fresh)
        for path, item in attributes.items():
            holder, name = holder_of(target, path)
            before = getattr(holder, name, None)
            value = self.value(item, before)
            if not (fresh is None or value is None or hasattr(holder, name)):
                report_unused(target, path)
            elif value is not before or not hasattr(holder, name):
                object.__setattr__(holder, name, value)  # A frozen dataclass allows only this.
        return target

    def _array(self, node: dict[str, Any]) -> np.ndarray:
        array = np.zeros(node["shape"], node["dtype"])  # Its unwritten pages cost no memory.
        data = _bytes_of(array)
        with self._archive.open(node["file"]) as file:
            while block := file.read(_BLOCK):
                data[: len(block)] = np.frombuffer(block, np.uint8)
                data = data[len(block) :]
        axes = node["axes"]
        return array if axes == sorted(axes) else array.transpose(np.argsort(axes))


def _from_format_1(attributes: dict[str, Any], fresh: Stateful) -> dict[str, Any]:
    """The same values, by the attributes that hold them now."""
    paths, prefix = fresh._state_paths(), "owner." if isinstance(fresh, Part) else ""
    renamed = {}
    for name, item in attributes.items():
        key = _KEYS_OF_FORMAT_1.get(name, name.removeprefix("_"))
        if name in paths.values():
            renamed[name] = item
        elif name not in _SETTINGS_IN_FORMAT_1:
            renamed[paths.get(key, prefix + name)] = item
    return renamed


def _bytes_of(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(np.uint8)


def _path_of(value: Any) -> str:
    return f"{type(value).__module__}:{type(value).__qualname__}"


def _class_of(node: dict[str, Any], fresh: Any) -> Any:
    return pkgutil.resolve_name(node["class"]) if fresh is None else type(fresh)
