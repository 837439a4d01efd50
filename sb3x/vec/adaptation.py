"""What lies between a VecEnv's spaces and those of the envs in it."""

from dataclasses import dataclass
from typing import Any, Self

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from sb3x.errors import listed
from sb3x.types import Masks
from sb3x.wrappers.action_layout import ActionLayout, BoxLayout, ChoiceLayout
from sb3x.wrappers.flatten_action import FlatActions
from sb3x.wrappers.observation_layout import FlatObservations, ObservationLayout
from sb3x.wrappers.parameterised import owners_of_parts
from sb3x.wrappers.space_json import space_from_json, space_to_json
from sb3x.wrappers.zero_based import ZeroBasedAction


def action_layout_of(venv: VecEnv) -> ActionLayout | None:
    """How the VecEnv's actions are decoded, whoever flattened them. None if they are not."""
    layout = _wrapper_attr(venv, FlatActions, "action_layout")
    return layout if layout and layout.flat_space == venv.action_space else None


@dataclass(frozen=True)
class Adaptation:
    """What sb3x put on top of the user's env, unasked."""

    actions: ActionLayout | None = None
    observations: ObservationLayout | None = None
    action_start: Any = None
    """What is added to each action on its way to the env."""

    @classmethod
    def of(cls, venv: VecEnv) -> Self:
        is_automatic = _wrapper_attr(venv, FlatActions, "is_automatic")
        return cls(
            action_layout_of(venv) if is_automatic else None,
            _wrapper_attr(venv, FlatObservations, "observation_layout"),
            _wrapper_attr(venv, ZeroBasedAction, "action_start"),
        )

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """Format 1 has only `action_start`."""
        actions, observations = stored.get("actions"), stored.get("observations")
        layout_class = BoxLayout if stored.get("actions_as_box") else ChoiceLayout
        limits = stored.get("padding") or {}
        return cls(
            actions and layout_class(space_from_json(actions)),
            observations and ObservationLayout(space_from_json(observations), **limits),
            None if stored.get("action_start") is None else np.array(stored["action_start"]),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "action_start": None if self.action_start is None else self.action_start.tolist(),
            "actions": self.actions and space_to_json(self.actions.space),
            "actions_as_box": isinstance(self.actions, BoxLayout),
            "observations": self.observations and space_to_json(self.observations.space),
            "padding": self.observations and self.observations.limits,
        }

    def encode(self, action: Any) -> Any:
        """One of the env's own actions, as the VecEnv takes it."""
        if self.actions is not None:
            return self.actions.encode(action)
        return action if self.action_start is None else action - self.action_start

    def decode(self, action: Any, mask: Masks | None) -> Any:
        """One of the VecEnv's actions, as the env takes it."""
        if self.actions is not None:
            return self.actions.decode(action, mask)
        return action if self.action_start is None else action + self.action_start

    def describe(self) -> str:
        """A sentence for each change; empty if there are none."""
        sentences = []
        if self.action_start is not None:
            start = self.action_start
            sentences.append(f"The env's actions start at {start}; the VecEnv numbers them from 0.")
        if self.actions:
            sentences.append(
                f"The env's actions are flattened to {self.actions.flat_space}; "
                "venv.action_layout.decode gives them back in its own structure, and so does "
                "sb3x.load(run).predict."
            )
        if isinstance(self.actions, BoxLayout) and (owners := owners_of_parts(self.actions)):
            sentences.append(
                f"sb3x's learners take {listed(owners)} for parameters, each of which counts only "
                "when its own option is chosen."
            )
        if self.observations:
            space, dropped = self.observations.flat_space, self.observations.dropped
            form = str(space)
            if isinstance(space, gym.spaces.Dict):
                policy = "SetPolicy" if self.observations.paddings else "MultiInputPolicy"
                form = f"a Dict of {list(space)}, for {policy}"
            sentences.append(f"The env's observations are flattened to {form}.")
            if dropped:
                sentences.append(f"Text is dropped, so no policy sees {', '.join(dropped)}.")
        return " ".join(sentences)


def _wrapper_attr(venv: VecEnv, wrapper_class: type[gym.Wrapper], name: str) -> Any:
    try:
        return venv.get_attr(name, 0)[0] if venv.env_is_wrapped(wrapper_class, 0)[0] else None
    except (AttributeError, NotImplementedError, LookupError, TypeError):
        return None  # Other VecEnvs often leave these unwritten, or answer None or nothing.
