"""Where the modules of earlier releases are now.

Stored pickles and users' programs name modules by path, so an old path imports the new module.
"""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "algorithms.actor_critic": "networks.actor_critic",
    "algorithms.graphs": "fast.graphs",
    "algorithms.masked": "algorithms.base",
    "algorithms.numpy_actor_critic": "fast.numpy.actor_critic",
    "algorithms.numpy_updates": "fast.numpy.updates",
    "algorithms.optimization": "networks.optimization",
    "algorithms.q_runner": "networks.q_runner",
    "envs.arguments": "wrappers.arguments",
    "envs.extras": "extras",
    "envs.portfolio.prices": "prices",
    "envs.portfolio.wording": "envs.portfolio.formatting",
    "envs.user_code": "user_code",
    "networks.direct": "fast.direct",
    "networks.numpy_distributions": "fast.numpy.distributions",
    "networks.numpy_layers": "fast.numpy.mlp",
    "networks.numpy_mlp": "fast.numpy.mlp",
    "networks.numpy_towers": "fast.numpy.towers",
    "networks.numpy_training": "fast.numpy.training",
    "networks.team.unrolling": "fast.unrolling",
    "run.checkpoint.values": "state.archive",
    "vec.base": "vec.masks",
    "vec.layouts": "vec.adaptation",
    "vec.masker": "vec.masks",
    "wrappers.layout": "wrappers.mask_layout",
    "wrappers.nested_masks": "wrappers.mask_layout",
}


class MovedModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_where: object) -> ModuleSpec | None:
        is_moved = name.startswith("sb3x.") and name.removeprefix("sb3x.") in MOVED
        return ModuleSpec(name, self) if is_moved else None

    def exec_module(self, module: ModuleType) -> None:
        new_path = MOVED[module.__name__.removeprefix("sb3x.")]
        sys.modules[module.__name__] = import_module(f"sb3x.{new_path}")
