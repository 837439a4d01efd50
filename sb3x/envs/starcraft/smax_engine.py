"""jaxmarl's SMAX as two compiled functions. Only this module imports JAX."""

import io
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from typing import Any
from unittest.mock import patch

import numpy as np

from sb3x.envs.starcraft.maps import playable_map
from sb3x.envs.starcraft.rules import N_PLAIN_ACTIONS
from sb3x.extras import install_advice

# Importing jaxmarl starts JAX, which would take three quarters of a GPU's memory from torch.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

# It also points both streams back at `sys.__stdout__` and `sys.__stderr__`, and then prints.
# Standard output may be meant for JSON alone, and a notebook must get its own streams back.
with (
    install_advice("jaxmarl", "SMAX"),
    redirect_stdout(io.StringIO()),
    redirect_stderr(sys.stderr),
    patch.object(sys, "__stdout__", sys.stdout),
):
    import jax
    import jax.numpy as jnp
    from jax.flatten_util import ravel_pytree
    from jaxmarl.environments import smax

Snapshot = dict[str, Any]

# SMAX's number for each of SMAC's plain actions: wait, stop, north, south, east and west.
_PLAIN_ACTIONS = (4, 4, 0, 2, 1, 3)
_UNIT_TYPES = ("marine", "marauder", "stalker", "zealot", "zergling", "hydralisk")


class Engine:
    """`start(seed)` begins one episode. `advance(seeds, memories, actions)` steps a batch.

    Each gives a snapshot: a team's observation, and as `memory` the whole of SMAX's state in one
    vector. The caller keeps the batch in numpy, where replacing one episode costs next to nothing.
    """

    def __init__(self, map_name: str, *options: tuple[str, Any]) -> None:
        self._recipe = (map_name, *options)
        self._env = env = smax.HeuristicEnemySMAX(scenario=scenario_of(map_name), **dict(options))
        self.n_allies: int = env.num_allies
        self.n_actions: int = N_PLAIN_ACTIONS + env.num_enemies
        attacks = range(env.num_movement_actions, env.num_ally_actions)
        self._own_actions = np.array([*_PLAIN_ACTIONS, *attacks])
        self._unpack: Any = None
        self.start = jax.jit(self._start)
        self.advance = jax.jit(jax.vmap(self._advance))
        self.shapes: Snapshot = self.start.eval_shape(np.zeros(2, np.uint32))

    def __reduce__(self) -> tuple[Any, ...]:
        # A checkpoint holds the recipe alone, since compiled functions cannot be pickled.
        return engine_of, self._recipe

    def _start(self, seed: Any) -> Snapshot:
        _, state = self._env.reset(_key(seed, 0))
        _, self._unpack = ravel_pytree(state)
        return self._snapshot(state)

    def _advance(self, seed: Any, memory: Any, actions: Any) -> tuple[Snapshot, Any, Any]:
        """Also returns the team's reward, and whether any enemy lives."""
        env, state = self._env, self._unpack(memory)
        orders = dict(zip(env.agents, jnp.asarray(self._own_actions)[actions], strict=True))
        _, state, rewards, _, _ = env.step_env(_key(seed, state.state.step + 1), state, orders)
        has_enemies = state.state.unit_alive[self.n_allies :].any()
        return self._snapshot(state), rewards[env.agents[0]], has_enemies

    def _snapshot(self, state: Any) -> Snapshot:
        env = self._env
        views, masks = env.get_all_unit_obs(state), env.get_avail_actions(state)
        views = jnp.stack([views[unit] for unit in env.all_agents])
        masks = jnp.stack([masks[agent] for agent in env.agents])[:, self._own_actions[1:]] > 0
        alive = state.state.unit_alive[: self.n_allies]
        return {
            "memory": ravel_pytree(state)[0],
            "obs": views[: self.n_allies],
            # SMAX's world state has the same features unscaled, with cooldowns that fall to -50.
            "state": views[:, -len(env.own_features) :].ravel(),
            "action_mask": jnp.column_stack([~alive, masks & alive[:, None]]).astype(jnp.int8),
            "alive": alive.astype(jnp.int8),
        }

    def discs(self, state: np.ndarray) -> np.ndarray:
        """Each unit's health, x, y and radius, as shares of full health and of the field's side."""
        units = state.reshape(-1, len(self._env.own_features))
        radii = units[:, -len(_UNIT_TYPES) :] @ np.asarray(self._env.unit_type_radiuses)
        return np.column_stack([units[:, :3], radii / self._env.map_width])


@cache
def engine_of(map_name: str, *options: tuple[str, Any]) -> Engine:
    """One engine for each map and options, so that JAX compiles it once for each batch size."""
    return Engine(map_name, *options)


def scenario_of(map_name: str) -> Any:
    """jaxmarl's own scenario, or one with the units of SMAC's map."""
    if map_name in smax.smax_env.MAP_NAME_TO_SCENARIO:
        return smax.map_name_to_scenario(map_name)
    battle = playable_map("SMAX", map_name)
    allies, enemies = (
        [_UNIT_TYPES.index(unit) for unit, count in army.items() for _ in range(count)]
        for army in (battle.allies, battle.enemies)
    )
    unit_types = jnp.array(allies + enemies, dtype=jnp.uint8)
    return smax.Scenario(unit_types, len(allies), len(enemies), False, False)


def _key(seed: Any, step: Any) -> Any:
    """A key of its own for each step of an episode.

    On a CPU, JAX's default generator compiles to loops, and SMAX draws numbers at every tick.
    """
    return jax.random.wrap_key_data(seed + jnp.uint32(step), impl="philox4x32")
