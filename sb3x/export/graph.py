"""`Agent.predict(deterministic=True)` as one torch module, from tensors to tensors."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch as th
from torch import nn

from sb3x.export.actions import OwnActions
from sb3x.export.actors import actor_for
from sb3x.export.observations import RawObservations
from sb3x.export.rows import free_axes
from sb3x.export.samples import Sample, Sampler
from sb3x.export.signature import TensorSpec
from sb3x.run.agent import Agent

_MASK, _START = "action_mask", "episode_start"

Arrays = dict[str, np.ndarray]
"""A batch for each input, or for each output, by its name."""


class PolicyGraph(nn.Module):
    """Takes a list with a tensor for each of `inputs`, and gives one for each of `outputs`."""

    def __init__(self, agent: Agent, sampler: Sampler) -> None:
        super().__init__()
        self.actor = actor_for(agent.model)
        self.observations = RawObservations(agent, sampler.observation_space)
        free, specs = free_axes(agent), self.observations.specs
        self._observed = {
            key: replace(specs[key], free_axes=free.observations.get(key, {}))
            for key in self.actor.reads or specs
        }
        self.inputs = list(self._observed.values())

        layout = sampler.mask_layout
        if layout is not None:
            details: dict[str, Any] = {"sizes": layout.sizes.tolist()}
            details |= {"dependent": True} if sampler.is_dependent else {}
            spec = TensorSpec(_MASK, _MASK, np.dtype(bool), (layout.width,), details=details)
            self.inputs.append(replace(spec, free_axes=free.mask))

        self._actions = OwnActions(agent, layout is not None, self.actor.rows, free.action)
        self.outputs = list(self._actions.specs)

        self.next_memory: dict[str, str] = {}
        """For each input that is memory, the output that it is fed from."""
        for index, first in enumerate(part.numpy() for part in self.actor.first_memory()):
            spec = TensorSpec(f"memory/{index}", "memory", first.dtype, first.shape[1:])
            self.next_memory[spec.name] = f"next_{spec.name}"
            self.inputs.append(replace(spec, details={"next": self.next_memory[spec.name]}))
            self.outputs.append(replace(spec, name=self.next_memory[spec.name]))
        if self.next_memory:
            self.inputs.append(TensorSpec(_START, _START, np.dtype(bool), ()))
        self.eval()

    def forward(self, inputs: list[th.Tensor]) -> list[th.Tensor]:
        given = {spec.name: values for spec, values in zip(self.inputs, inputs, strict=True)}
        obs = self.observations.read({key: given[p.name] for key, p in self._observed.items()})
        masks = given.get(_MASK)
        memory = [
            th.where(given[_START].view(-1, *[1] * (first.ndim - 1)), first, given[name])
            for name, first in zip(self.next_memory, self.actor.first_memory(), strict=True)
        ]
        actions, memory = self.actor(obs, masks if self.actor.mask_layout else None, memory)
        return [*self._actions.decode(actions, masks), *memory]

    def inputs_for(self, sample: Sample, state: Any) -> Arrays:
        """The batch of one that stands for these arguments of `predict`."""
        known = {spec.name: spec.part_of(sample.observation) for spec in self._observed.values()}
        known |= {_START: np.array([sample.is_start])}
        if sample.mask is not None:
            known[_MASK] = sample.mask[None]
        if state is not None:
            known |= zip(self.next_memory, self.actor.memory_in(state), strict=True)
        return {spec.name: known.get(spec.name, spec.zeros(1)) for spec in self.inputs}

    def outputs_for(self, action: Any, state: Any) -> Arrays:
        """The batch of one that stands for these results of `predict`."""
        memory = zip(self.next_memory.values(), self.actor.memory_in(state), strict=True)
        return {spec.name: spec.part_of(action) for spec in self._actions.specs} | dict(memory)
