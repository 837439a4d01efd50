"""The env packages that sb3x's extras install."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import gymnasium as gym

from sb3x.errors import InputError

_EXTRA_OF_MODULE = {
    "ale_py": "atari",
    "gymnasium.envs.box2d": "box2d",
    "gymnasium.envs.mujoco": "mujoco",
    "minigrid": "minigrid",
}
# These ids exist only once the package has been imported.
_IDS_OF_PACKAGE = {
    "ale_py": re.compile(r"ALE/.+|\w+(NoFrameskip|Deterministic)(-v\d+)?"),
    "minigrid": re.compile(r"(MiniGrid|BabyAI)-.+"),
}


class MissingPackageError(InputError):
    pass


def package_of(env_id: str) -> str | None:
    """The package that registers this id, if the id shows that."""
    return next((name for name, ids in _IDS_OF_PACKAGE.items() if ids.fullmatch(env_id)), None)


@contextmanager
def install_advice(module: str, user: str) -> Iterator[None]:
    """Around an import of `module` for `user`: if an extra would mend its failure, say so."""
    try:
        yield
    except (ModuleNotFoundError, gym.error.DependencyNotInstalled) as error:
        for package, extra in _EXTRA_OF_MODULE.items():
            if f"{module}.".startswith(f"{package}."):
                raise MissingPackageError(
                    f"{user} needs a package that is not installed. In sb3x's folder, run: "
                    f'pip install ".[{extra}]"'
                ) from error
        raise
