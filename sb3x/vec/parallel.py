"""Envs stepped in subprocesses."""

import contextlib
import multiprocessing
import time
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle
import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import SubprocVecEnv, VecEnv
from stable_baselines3.common.vec_env.base_vec_env import (
    VecEnvIndices,
    VecEnvObs,
    VecEnvStepReturn,
)

from sb3x.types import Masks
from sb3x.vec.masks import MaskedVecEnv
from sb3x.vec.worker import SECONDS_TO_CLOSE, Failure, serve
from sb3x.wrappers.dependent_masks import Chosen
from sb3x.wrappers.mask_layout import RawMask
from sb3x.wrappers.stack import MASK_METHOD, NEXT_MASK_METHOD


class WorkerVecEnv(MaskedVecEnv, SubprocVecEnv):
    """`SubprocVecEnv` with masks. An exception in a worker is raised here, with its traceback."""

    def __init__(
        self, env_fns: list[Callable[[], gym.Env]], start_method: str | None = None
    ) -> None:
        if start_method is None:  # As in SB3, because a fork is not safe beside threads.
            has_forkserver = "forkserver" in multiprocessing.get_all_start_methods()
            start_method = "forkserver" if has_forkserver else "spawn"
        context: Any = multiprocessing.get_context(start_method)
        self.closed = False
        self.remotes, self.processes = (), []
        try:
            for env_fn in env_fns:
                remote, worker_end = context.Pipe()
                args = worker_end, remote, cloudpickle.dumps(env_fn)
                process = context.Process(target=serve, args=args, daemon=True)
                process.start()
                worker_end.close()
                self.remotes += (remote,)
                self.processes.append(process)
            description = self._receive(range(len(env_fns)))[0]
        except BaseException:
            self.close()
            raise
        observation_space, action_space, name, metadata, self.dependent_choices = description
        VecEnv.__init__(self, len(env_fns), observation_space, action_space)
        self._setup_masks(name)
        self.metadata = metadata
        self._masks: Sequence[tuple[Any, Any]] | None = None

    def reset(self) -> VecEnvObs:
        for index in range(self.num_envs):
            self._send(index, "restart", self._seeds[index], self._options[index])
        replies = self._receive(range(self.num_envs))
        observations, reset_infos, self._masks = zip(*replies, strict=True)
        self.reset_infos = list(reset_infos)
        self._reset_seeds()
        self._reset_options()
        self._offered_masks = None
        return _concatenate(observations)

    def step_async(self, actions: np.ndarray) -> None:
        self._audit(actions)
        for index in range(self.num_envs):
            self._send(index, "advance", actions[index : index + 1])

    def step_wait(self) -> VecEnvStepReturn:
        replies = self._receive(range(self.num_envs))
        observations, rewards, dones, infos, reset_infos, self._masks = zip(*replies, strict=True)
        self.reset_infos = list(reset_infos)
        return _concatenate(observations), _concatenate(rewards), _concatenate(dones), list(infos)

    def close(self) -> None:
        if self.closed:
            return
        self.closed = True
        for remote in self.remotes:
            with contextlib.suppress(ConnectionError):
                remote.send(None)
            remote.close()
        deadline = time.monotonic() + SECONDS_TO_CLOSE
        # Not a join with a timeout, which under fork waits for an env's own children as well.
        while any(process.is_alive() for process in self.processes) and time.monotonic() < deadline:
            time.sleep(0.01)
        for process in self.processes:
            process.kill()
            process.join()

    def get_images(self) -> Sequence[np.ndarray | None]:
        return self._ask_each(None, "get_images")

    def has_attr(self, attr_name: str) -> bool:
        if attr_name == MASK_METHOD:
            return self._ask(0, "has_attr", MASK_METHOD)[0]  # It may cost that env a reset.
        return all(self._ask(None, "has_attr", attr_name))

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return self._ask_each(indices, "get_attr", attr_name)

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper], indices: VecEnvIndices = None
    ) -> list[bool]:
        return self._ask_each(indices, "env_is_wrapped", wrapper_class)

    def _call_envs(self, name: str, args: Any, kwargs: Any, indices: VecEnvIndices) -> list[Any]:
        self._masks = None  # The method may change them.
        return self._ask_each(indices, "env_method", name, *args, **kwargs)

    def _read_masks(self) -> Masks | None:
        flat = [masks for masks, _ in self._sent_masks()]
        return None if flat[0] is None else _concatenate(flat)

    def _ask_envs(self, chosen: Sequence[Chosen], envs: Sequence[int]) -> list[RawMask]:
        if not any(chosen):
            return [self._sent_masks()[env][1] for env in envs]
        # All are asked before any is heard, so a choice costs one round trip for all the envs.
        for made, env in zip(chosen, envs, strict=True):
            self._send(env, NEXT_MASK_METHOD, [made])
        return [reply[0] for reply in self._receive(envs)]

    def _sent_masks(self) -> Sequence[tuple[Any, Any]]:
        if self._masks is None:
            self._masks = self._ask(None, "masks")
        return self._masks

    def _ask_each(self, indices: VecEnvIndices, /, *request: Any, **kwargs: Any) -> list[Any]:
        """Call a VecEnv method that gives a list with one entry for each env."""
        return [reply[0] for reply in self._ask(indices, *request, **kwargs)]

    def _ask(self, indices: VecEnvIndices, /, *request: Any, **kwargs: Any) -> list[Any]:
        targets = list(self._get_indices(indices))
        for index in targets:
            self._send(index, *request, **kwargs)
        return self._receive(targets)

    def _send(self, index: int, method: str, /, *args: Any, **kwargs: Any) -> None:
        if self.closed:
            raise RuntimeError("This VecEnv is closed, and its workers are gone. Make a new one.")
        with contextlib.suppress(ConnectionError):  # `_receive` reports a dead worker.
            self.remotes[index].send((method, args, kwargs))

    def _receive(self, indices: Sequence[int]) -> list[Any]:
        """Every reply is read before an error is raised, so that the pipes stay in step."""
        replies = [self._receive_one(index) for index in indices]
        for index, reply in zip(indices, replies, strict=True):
            if isinstance(reply, Failure):
                raise reply.error(index)
        return replies

    def _receive_one(self, index: int) -> Any:
        try:
            return self.remotes[index].recv()
        except (EOFError, ConnectionError):
            self.close()  # The others are out of step now, and of no use without it.
            status = self.processes[index].exitcode
            hint = " It was killed, perhaps for want of memory." if status == -9 else ""
            raise RuntimeError(
                f"The worker of env {index} died, with exit code {status}.{hint}"
            ) from None


def _concatenate(batches: Sequence[Any]) -> Any:
    first = batches[0]
    if isinstance(first, dict):
        return {key: np.concatenate([batch[key] for batch in batches]) for key in first}
    if isinstance(first, tuple):
        return tuple(np.concatenate(parts) for parts in zip(*batches, strict=True))
    return np.concatenate(batches)
