"""How an env asks to be judged: on which held-out data, and beside which plain rule."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from sb3x.types import Observation

TASK_METHOD = "describe_task"

Rule = Callable[[Observation, Any], Any]
"""From one observation and its flat mask, or None, to an action. Where choices depend on each
other, it gets the env's `action_masks_after` in place of the mask."""


class HeldOut(NamedTuple):
    task: "Task"
    play: Callable[..., dict[str, Any]]
    """Gives the scores of the agent, or of `rule=`. `seen=` is a list for the observations."""


@dataclass
class Task:
    """What an env's optional `describe_task()` returns.

    :param splits: for `validation` and for `test`, the env's arguments that put it on that split.
        A run picks its best model on the first, and reports on the second once, at its end.
    :param split: the one that this env is on.
    :param data: what the env reads and never changes. Checkpoints leave it out, and a run does not
        resume if it differs.
    :param baseline: the plain rule to beat, as a function of an observation and its mask. It
        plays the agent's episodes, and stands beside it in results and reports.
    :param baseline_name: what they call it.
    """

    splits: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    split: str | None = None
    data: Any = None
    baseline: Rule | None = None
    baseline_name: str = "baseline"

    always_ends: ClassVar[bool] = False
    """Whether its episodes need no `eval_max_steps`."""
    return_name: ClassVar[str] = "Return"

    @property
    def item_names(self) -> tuple[str, ...] | None:
        """What the columns of its observations stand for. A model keeps to those it knows."""
        return None

    def digest(self) -> str | None:
        """Of the data."""
        import joblib  # It takes a tenth of a second, which most commands can do without.

        return None if self.data is None else joblib.hash(self.data)

    def overlaps(self, other: "Task") -> bool:
        """Whether an agent that trains here has seen data of the env that gave `other`."""
        return self.split is not None and self.split == other.split

    def assess(self, held_out: Callable[[str], HeldOut | None], policy: Any) -> dict[str, Any]:
        """What a finished run adds to its result. `findings` are sentences and tables to show."""
        if (test := held_out("test")) is None:
            return {}
        scores = {"agent": test.play()}
        if test.task.baseline is not None:
            scores[self.baseline_name] = test.play(rule=test.task.baseline)
        rows = [
            [name.capitalize(), f"{each['mean_return']:.4g}", f"{each['std_return']:.3g}"]
            for name, each in scores.items()
        ]
        return {"test": scores, "findings": [[["Test split", self.return_name, "+/-"], *rows]]}
