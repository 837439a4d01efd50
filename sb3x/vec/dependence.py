"""Finds the `action_masks_after` of the envs in any VecEnv."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv, VecEnvWrapper

from sb3x.errors import MaskError
from sb3x.vec.adaptation import action_layout_of
from sb3x.vec.foreign import innermost
from sb3x.vec.masks import MaskedVecEnv
from sb3x.wrappers.dependent_masks import Ask, Chosen, ask_in_turn
from sb3x.wrappers.mask_layout import MaskLayout, RawMask
from sb3x.wrappers.mask_source import MaskSource, methods_of
from sb3x.wrappers.stack import NEXT_MASK_METHOD, defines


class VecDependence(NamedTuple):
    layout: MaskLayout
    """That of the envs' own choices."""
    ask: Ask


def dependence_of(venv: VecEnv) -> VecDependence | None:
    """None unless the envs' choices depend on each other. It resets no env."""
    base = innermost(venv)
    _refuse_own_method(venv)
    if isinstance(base, MaskedVecEnv):
        layout = base.dependent_choices
        return None if layout is None else VecDependence(layout, base.action_masks_after)
    flat = action_layout_of(base)
    layout = flat.masks if flat else MaskLayout.of(base.action_space)
    if layout is None or not envs_have_method(base, NEXT_MASK_METHOD):
        return None
    if isinstance(base, DummyVecEnv):
        sources = [MaskSource(env) for env in base.envs]
        if (found := sources[0].dependence) is None:
            return None
        return VecDependence(found.layout, partial(ask_in_turn, methods_of(sources)))
    return VecDependence(layout, partial(_ask_remote_envs, base))


def envs_have_method(venv: VecEnv, name: str) -> bool:
    if isinstance(venv, DummyVecEnv | SubprocVecEnv):
        return venv.has_attr(name)
    try:  # Other VecEnvs often leave `get_attr` unwritten, or answer None to everything.
        values = venv.get_attr(name)
    except (AttributeError, NotImplementedError):
        return False
    return bool(values) and callable(values[0])


def _ask_remote_envs(venv: VecEnv, chosen: Sequence[Chosen], envs: Sequence[int]) -> list[RawMask]:
    questions = zip(chosen, envs, strict=True)
    if not isinstance(venv, SubprocVecEnv):
        return [venv.env_method(NEXT_MASK_METHOD, made, indices=env)[0] for made, env in questions]
    # `env_method` has the same arguments for all, so it would wait for each env in turn.
    for made, env in questions:
        venv.remotes[env].send(("env_method", (NEXT_MASK_METHOD, (made,), {})))
    return [venv.remotes[env].recv() for env in envs]


def _refuse_own_method(venv: VecEnv) -> None:
    if defines(venv, NEXT_MASK_METHOD) and not isinstance(venv, MaskedVecEnv):
        raise MaskError(
            f"{type(venv).__name__} has {NEXT_MASK_METHOD}(), which counts only on an env or a "
            "gymnasium wrapper. Define it there."
        )
    if isinstance(venv, VecEnvWrapper):
        _refuse_own_method(venv.venv)
