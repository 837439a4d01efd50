"""Holds an exported policy to the original, observation by observation.

Two runtimes round differently, so where two options are all but tied they may choose differently.
Such a difference passes only if the original makes it too, once its weights are nudged.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces

from sb3x.export import ExportError
from sb3x.export.graph import Arrays, PolicyGraph
from sb3x.export.samples import Sample, Sampler
from sb3x.export.signature import TensorSpec
from sb3x.run.agent import Agent
from sb3x.wrappers.dependent_masks import Chosen, DependentMasks

Runtime = Callable[[Arrays], Arrays]

_TOLERANCE = 1e-4
_NUDGE, _N_NUDGES = 1e-4, 32
_BATCH_SIZE = 50


@dataclass
class _Case:
    number: int
    sample: Sample
    state: Any
    """The original's, before this step."""
    inputs: Arrays
    expected: Arrays


class Check:
    def __init__(self, agent: Agent, graph: PolicyGraph, runtime: Runtime) -> None:
        self._agent, self._graph, self._runtime = agent, graph, runtime
        self._actions = [spec for spec in graph.outputs if spec.role == "action"]
        self._near_ties: set[int] = set()
        self._largest_difference = 0.0

    def run(self, sampler: Sampler, n_observations: int) -> dict[str, Any]:
        """Tries each observation alone, with the export's own memory, and then in a batch."""
        self._in_order = sampler.mask_layout if sampler.is_dependent else None
        memory: Arrays = {}
        state, n_episodes, batch = None, 0, []
        for number in range(1, n_observations + 1):
            sample = sampler.observe()
            raw = self._graph.observations.unflattened(sample.observation)
            sample = sample._replace(observation=raw)
            action, next_state = self._predict(sample, state)
            if isinstance(sample.mask, DependentMasks):  # The graph gets those that were met.
                sample = sample._replace(mask=sample.mask.rows[0].copy())
            inputs = self._graph.inputs_for(sample, state)
            case = _Case(number, sample, state, inputs, self._graph.outputs_for(action, next_state))
            memory = self._try_alone(case, memory)
            batch.append(case)
            if len(batch) == _BATCH_SIZE or number == n_observations:
                self._try_together(batch)
                batch = []
            sampler.advance(action)
            state, n_episodes = next_state, n_episodes + sample.is_start
        has_floats = any(spec.dtype.kind == "f" for spec in self._actions)
        return {
            "source": sampler.source,
            "observations": n_observations,
            "episodes": n_episodes,
            "same_actions": n_observations - len(self._near_ties),
            "near_ties": len(self._near_ties),
            "largest_difference": self._largest_difference if has_floats else None,
        }

    def _predict(self, sample: Sample, state: Any) -> tuple[Any, Any]:
        start, mask = np.array([sample.is_start]), sample.mask
        if self._in_order and isinstance(mask, np.ndarray):  # The env may have moved on.
            mask = partial(_next_row, np.split(mask, self._in_order.offsets[1:]))
        try:
            return self._agent.predict(sample.observation, state, start, True, mask)
        except FloatingPointError as error:
            raise ExportError(str(error)) from None

    def _try_alone(self, case: _Case, memory: Arrays) -> Arrays:
        """Gives the memory for the next step."""
        found = self._runtime(case.inputs | memory)
        self._note(case, found)
        if self._faults(case, found):
            # Rounding adds up over an episode, so the verdict is on the original's memory.
            self._judge(case, self._runtime(case.inputs))
            found = case.expected
        return {name: found[output] for name, output in self._graph.next_memory.items()}

    def _try_together(self, cases: list[_Case]) -> None:
        names = cases[0].inputs
        found = self._runtime(
            {n: np.concatenate([case.inputs[n] for case in cases]) for n in names}
        )
        for row, case in enumerate(cases):
            own = {name: values[row : row + 1] for name, values in found.items()}
            self._note(case, own)
            self._judge(case, own)

    def _note(self, case: _Case, found: Arrays) -> None:
        faults = self._faults(case, found)
        if any(spec.name in faults for spec in self._actions):
            self._near_ties.add(case.number)  # If it is anything else, there will be no report.
            return
        for spec in self._actions:
            if spec.dtype.kind == "f":
                difference = np.abs(found[spec.name] - case.expected[spec.name]).max(initial=0)
                self._largest_difference = max(self._largest_difference, float(difference))

    def _faults(self, case: _Case, found: Arrays) -> Arrays:
        """For each output that differs, which of its entries do."""
        differs = {
            spec.name: ~_is_close(spec, found[spec.name], case.expected[spec.name])
            for spec in self._graph.outputs
        }
        return {name: entries for name, entries in differs.items() if entries.any()}

    def _judge(self, case: _Case, found: Arrays) -> None:
        faults = self._faults(case, found)
        specs = {spec.name: spec for spec in self._graph.outputs}
        for seed in range(_N_NUDGES):
            if not faults:
                return
            with _nudged(self._agent.model.policy, seed):
                other = self._graph.outputs_for(*self._predict(case.sample, case.state))
            for name in list(faults):
                faults[name] &= ~_covers(specs[name], found[name], case.expected[name], other[name])
                if not faults[name].any():
                    del faults[name]
        for name, entries in faults.items():
            raise ExportError(
                f"The exported policy differs from the original at observation {case.number}: its "
                f"{name} has {found[name][entries][:4]} in place of "
                f"{case.expected[name][entries][:4]}."
            )


def _next_row(rows: list[np.ndarray], chosen: Chosen) -> np.ndarray:
    return rows[len(chosen)]


def _is_close(spec: TensorSpec, found: np.ndarray, expected: np.ndarray) -> np.ndarray:
    if found.shape != expected.shape:
        raise ExportError(f"{spec.name} has the shape {found.shape}, and not {expected.shape}.")
    if spec.dtype.kind != "f":
        return found == expected
    span = 1.0 if spec.space is None else spec.space.high.astype(float) - spec.space.low
    return np.abs(found - expected) <= _TOLERANCE * np.maximum(
        np.abs(expected), np.minimum(span, 1)
    )


def _covers(
    spec: TensorSpec, found: np.ndarray, expected: np.ndarray, other: np.ndarray
) -> np.ndarray:
    """Whether a nudge that turned `expected` into `other` accounts for `found`."""
    is_covered = _is_close(spec, found, other)
    if isinstance(spec.space, spaces.Box | None):  # Numbers, where a choice has no order.
        is_covered |= (np.minimum(expected, other) <= found) & (
            found <= np.maximum(expected, other)
        )
    return is_covered


@contextmanager
def _nudged(policy: th.nn.Module, seed: int) -> Iterator[None]:
    generator = th.Generator().manual_seed(seed)
    weights = [(weight.detach(), weight.detach().clone()) for weight in policy.parameters()]
    for weight, _ in weights:
        weight.mul_(1 + _NUDGE * th.randn(weight.shape, generator=generator))
    try:
        yield
    finally:
        for weight, original in weights:
            weight.copy_(original)
