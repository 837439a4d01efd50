"""Points rware's own ids at teams."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from gymnasium.envs.registration import EnvSpec


def team_spec(spec: EnvSpec, env_kwargs: Mapping[str, Any]) -> EnvSpec:
    """Any spec but rware's comes back as it is."""
    if spec.entry_point != "rware.warehouse:Warehouse":
        return spec
    settings = {**spec.kwargs, **env_kwargs}
    is_usual = not settings.get("msg_bits") and "observation_type" not in settings
    creator = "WarehouseEnv" if is_usual else "any_warehouse"
    return replace(spec, entry_point=f"sb3x.envs.rware.env:{creator}")
