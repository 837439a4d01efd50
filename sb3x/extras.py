"""The packages that some envs and commands need, and how to install each."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

import gymnasium as gym

from sb3x.errors import InputError

_EXTRA_OF_MODULE = {
    "ale_py": "atari",
    "dask": "sweep",
    "distributed": "sweep",
    "envpool": "envpool",
    "gymnasium.envs.box2d": "box2d",
    "gymnasium.envs.mujoco": "mujoco",
    "jaxmarl": "smax",
    "magent2": "magent2",
    "minigrid": "minigrid",
    "mpe2": "mpe",
    "onnx": "export",
    "onnxruntime": "export",
    "onnxscript": "export",
    "optuna": "tune",
    "pettingzoo.classic": "games",
    "pettingzoo": "teams",
    "rware": "rware",
}
_ADVICE = {
    module: f'In sb3x\'s folder, run: pip install ".[{extra}]"'
    for module, extra in _EXTRA_OF_MODULE.items()
} | {
    # These are no extras: they are not on PyPI, must be compiled, or pin old packages.
    "gfootball": "Install Google Research Football (gfootball) as docs/simulators.md says.",
    "gym_pybullet_drones": 'Run: pip install "setuptools<81" '
    "git+https://github.com/learnsyslab/gym-pybullet-drones.git",
    "metadrive": "On Python 3.11, run: pip install metadrive-simulator",
    "smac": "Install StarCraft II and SMAC as https://github.com/oxwhirl/smac describes. "
    "Without the game, use the map's SMAX/ or SMAClite/ id.",
    "smaclite": "Run: pip install rtree pygame-ce && "
    "pip install --no-deps git+https://github.com/uoe-agents/smaclite",
}
# These ids exist only once the package has been imported.
_IDS_OF_PACKAGE = {
    "ale_py": re.compile(r"ALE/.+|\w+(NoFrameskip|Deterministic)(-v\d+)?"),
    "minigrid": re.compile(r"(MiniGrid|BabyAI)-.+"),
    "rware": re.compile(r"rware-.+"),
}


class MissingPackageError(InputError):
    pass


def package_of(env_id: str) -> str | None:
    """The package that registers this id, if the id shows that."""
    return next((name for name, ids in _IDS_OF_PACKAGE.items() if ids.fullmatch(env_id)), None)


@contextmanager
def install_advice(module: str, user: str) -> Iterator[None]:
    """Around an import of `module` for `user`: if an install would mend its failure, say which."""
    try:
        yield
    except (ModuleNotFoundError, gym.error.DependencyNotInstalled) as error:
        # What is missing may be something that the module imports in its turn.
        missing = getattr(error, "name", None) or ""
        if advice := _advice_on(module) or _advice_on(missing):
            named = f" ({missing})" if missing else ""
            raise MissingPackageError(
                f"{user} needs a package that is not installed{named}. {advice}"
            ) from error
        raise


def _advice_on(module: str) -> str | None:
    return next(
        (text for name, text in _ADVICE.items() if f"{module}.".startswith(f"{name}.")), None
    )


def require(user: str, *modules: str) -> None:
    for module in modules:
        with install_advice(module, user):
            import_module(module)
