"""The only code that touches ONNX: it converts a graph, and runs the result."""

import importlib
import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import torch as th

from sb3x.export import ExportError
from sb3x.export.check import Runtime
from sb3x.export.graph import Arrays, PolicyGraph
from sb3x.export.signature import BATCH, TensorSpec
from sb3x.extras import install_advice

OPSET = 18  # The oldest that torch's exporter writes.


def import_onnx() -> None:
    """Call it before the other functions."""
    # onnxruntime reports to Microsoft, on every system, unless this is set before it starts.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    for name in ("onnxruntime", "onnx", "onnxscript"):
        with install_advice(name, "sb3x export"):
            importlib.import_module(name)


def to_onnx(graph: PolicyGraph) -> bytes:
    # torch would take a batch of 1 for a fixed size.
    examples = [th.from_numpy(spec.zeros(2)) for spec in graph.inputs]
    dynamic = [dict.fromkeys(_free_axes(spec), th.export.Dim.DYNAMIC) for spec in graph.inputs]
    try:
        with _tracing():
            program = th.export.export(graph, (examples,), dynamic_shapes=(dynamic,), strict=False)
            converted = th.onnx.export(
                program,
                dynamo=True,
                opset_version=OPSET,
                input_names=[spec.name for spec in graph.inputs],
                output_names=[spec.name for spec in graph.outputs],
                verbose=False,
            )
    except Exception as error:
        raise ExportError(
            f"torch {th.__version__} with onnxscript {version('onnxscript')} cannot convert this "
            "policy to ONNX, for the reason above. If it has a network of your own, use x.shape[0] "
            "there and not len(x), and neither numpy nor an `if` on a tensor."
        ) from error
    assert converted is not None
    model = converted.model_proto
    _tidy(model.graph, [*graph.inputs, *graph.outputs])
    return model.SerializeToString()


def runtime_of(model: bytes) -> Runtime:
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # For Windows' own kind, which ignores the variable.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = th.get_num_threads()
    options.log_severity_level = 3  # Errors alone.
    with _reported():
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]

    def run(inputs: Arrays) -> Arrays:
        with _reported():
            return dict(zip(names, session.run(names, inputs), strict=True))

    return run


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Its errors share no other base.
        raise ExportError(f"onnxruntime cannot run the exported policy: {error}") from None


@contextmanager
def _tracing() -> Iterator[None]:
    """Without torch's chatter, or its checks on distributions, which branch on values."""
    distribution, disabled = th.distributions.Distribution, logging.root.manager.disable
    validates = distribution._validate_args
    distribution.set_default_validate_args(False)
    logging.disable(logging.WARNING)
    try:
        with th.no_grad(), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(disabled)
        distribution.set_default_validate_args(validates)


def _free_axes(spec: TensorSpec) -> dict[int, str]:
    return {0: BATCH} | {axis + 1: name for axis, name in spec.free_axes.items()}


def _tidy(graph: Any, specs: list[TensorSpec]) -> None:
    """Name the free axes, and drop torch's notes, which hold the paths of this machine's code."""
    graph.ClearField("value_info")
    for value, spec in zip((*graph.input, *graph.output), specs, strict=True):
        for axis, name in _free_axes(spec).items():
            value.type.tensor_type.shape.dim[axis].dim_param = name
    for item in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        item.ClearField("metadata_props")
