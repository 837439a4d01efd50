"""Exports a run: converts its policy, checks the result, and only then writes the two files."""

import json
import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from sb3x import __version__
from sb3x.config.run_config import name_and_kwargs
from sb3x.errors import InputError, notify
from sb3x.export import convert
from sb3x.export.actors import actor_for
from sb3x.export.check import Check
from sb3x.export.graph import PolicyGraph
from sb3x.export.samples import open_sampler
from sb3x.files import written_aside
from sb3x.run.folder import ModelChoice, RunFolder
from sb3x.run.stored import on_env, open_model

_FORMAT, _FORMAT_VERSION = "sb3x-policy", 1
_DEFAULT_NAME = "policy.onnx"


def export_run(
    run: str | os.PathLike[str],
    model: ModelChoice,
    output: str | os.PathLike[str] | None,
    n_observations: int,
    env_kwargs: Mapping[str, Any],
    **names: str,
) -> Path:
    """Gives the ONNX file's path. `names` are as for `open_model`."""
    if n_observations < 1:
        raise InputError(f"The check needs at least 1 observation, not {n_observations}.")
    folder, stored = RunFolder(run), open_model(run, model, **names)
    default = folder.path.with_suffix(".onnx") if folder.path.is_file() else folder.path
    onnx_path, json_path = _paths(Path(output).expanduser() if output else default)
    config, agent = stored.config, on_env(stored, dict(env_kwargs))
    rows = actor_for(agent.model).rows
    convert.import_onnx()
    with ExitStack() as closer:
        sampler = open_sampler(agent, config, env_kwargs, closer)
        agent = sampler.agent
        graph = PolicyGraph(agent, sampler)
        converted = convert.to_onnx(graph)
        check = Check(agent, graph, convert.runtime_of(converted)).run(sampler, n_observations)
    description = {
        "format": _FORMAT,
        "format_version": _FORMAT_VERSION,
        "sb3x_version": __version__,
        **config.model_dump(mode="json", include={"algo", "env", "wrappers"}),
        "model": "best" if stored.path.name == folder.best_model.name else "last",
        "timesteps": agent.model.num_timesteps,
        **({} if agent.item_names is None else {"assets": list(agent.item_names)}),
        **({} if sampler.roster is None else {"agents": list(sampler.roster.agents)}),
        "opset": convert.OPSET,
        "inputs": [spec.to_json() for spec in graph.inputs],
        "outputs": [spec.to_json() for spec in graph.outputs],
        "check": check,
    }
    try:
        with written_aside(json_path) as json_draft, written_aside(onnx_path) as onnx_draft:
            onnx_draft.write_bytes(converted)
            json_draft.write_text(json.dumps(description, indent=2) + "\n", encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {onnx_path}: {error.strerror or error}.") from error
    if rows is not None:
        notify(f"Random groups are left out, so the graph acts for the agents {rows} alone.")
    if config.wrappers:
        wrappers = ", ".join(name_and_kwargs(wrapper)[0] for wrapper in config.wrappers)
        notify(f"The run's wrappers are not in the graph. Put the env under them: {wrappers}.")
    return onnx_path


def _paths(output: Path) -> tuple[Path, Path]:
    if output.is_dir() or not output.suffix:
        output /= _DEFAULT_NAME
    if output.suffix.lower() != ".onnx":
        raise InputError(f"The output must be a folder or end in .onnx, and {output} is neither.")
    beside = output.with_suffix(".json")
    if beside.exists() and not _describes_an_export(beside):
        raise InputError(
            f"The description would replace {beside}, which no export wrote. Choose another "
            "--output."
        )
    return output, beside


def _describes_an_export(path: Path) -> bool:
    try:
        return json.loads(path.read_bytes())["format"] == _FORMAT
    except (OSError, LookupError, TypeError, ValueError):
        return False
