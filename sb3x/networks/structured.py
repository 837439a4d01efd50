"""The distribution of an action with structure: its choices in order, and then its numbers."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
import torch as th
from stable_baselines3.common.distributions import Distribution
from torch import nn
from torch.nn import functional as F

from sb3x.networks.distributions import ILLEGAL_LOGIT, ChoiceGrid, MaskedChoices, gumbel_noise
from sb3x.networks.truncated_normal import TruncatedNormal, bin_edges
from sb3x.wrappers.action_structure import NONE, ActionStructure
from sb3x.wrappers.dependent_masks import DependentMasks

OutputsAfter = Callable[[list[th.Tensor]], th.Tensor]
"""From the options chosen so far, each `[batch]`, to the next choice's logits, or after the last
to the centres of the numbers."""

# The deviation at a `log_std` of 0. With 1 the draws would be all but uniform wherever the centre
# lay, and would say little about where it should be.
STD_UNIT = 0.5


class Columns(nn.Module):
    """An `ActionStructure` as tensors, which move with the policy that holds them."""

    options: th.Tensor
    numbers: th.Tensor
    levels: th.Tensor
    edges: th.Tensor | None
    owners: th.Tensor
    sources: th.Tensor

    def __init__(self, structure: ActionStructure) -> None:
        super().__init__()
        self.structure, self._width = structure, structure.width
        self.grid = ChoiceGrid(structure.sizes) if structure.sizes else None
        columns = np.array(structure.option_columns + structure.number_columns)
        self.has_bits = NONE in structure.option_columns
        self.has_owners = any(owner != NONE for owner in structure.owners)
        # An entry of a Box is one value less another: for a bit its "off", and for the rest a 0.
        sources = np.full((2, self._width), len(columns))
        sources[0, columns[columns != NONE]] = np.flatnonzero(columns != NONE)
        sources[1, columns[np.flatnonzero(columns == NONE) + 1]] = np.flatnonzero(columns == NONE)
        levels = th.tensor(structure.levels, dtype=th.float32)
        tables = {
            "options": th.tensor(structure.option_columns, dtype=th.long) % (self._width + 1),
            "numbers": th.tensor(structure.number_columns, dtype=th.long),
            "owners": th.tensor(structure.owners, dtype=th.long),
            "sources": th.from_numpy(sources),
        }
        for name, table in (tables | {"levels": levels, "edges": bin_edges(levels)}).items():
            self.register_buffer(name, table, persistent=False)

    def _apply(self, *args: Any, **kwargs: Any) -> Self:
        """All of torch's ways to move a module end here."""
        super()._apply(*args, **kwargs)
        self.grid = self.grid and ChoiceGrid(self.structure.sizes, self.options.device)
        return self

    def of_options(self, values: th.Tensor, off: float = 0.0) -> th.Tensor:
        """From `[batch, column]`. `off` stands for the option of a bit that has no column."""
        padded = F.pad(values, (0, 1), value=off) if self.has_bits else values
        return padded.index_select(1, self.options)

    def of_numbers(self, values: th.Tensor) -> th.Tensor:
        return values.index_select(-1, self.numbers)

    def log_stds(self, log_std: th.Tensor) -> th.Tensor:
        """The numbers' own, from a policy's parameter with one for each column."""
        return self.of_numbers(log_std) + math.log(STD_UNIT)

    def blocks(self, outputs: th.Tensor) -> list[th.Tensor]:
        """Each choice's logits, and then the numbers' centres."""
        sizes = list(self.structure.sizes)
        logits = self.of_options(outputs).split(sizes, 1) if sizes else ()
        return [*logits, self.of_numbers(outputs)]

    def entries(self, values: list[th.Tensor]) -> th.Tensor:
        """The flat Box, from values for the options and then for the numbers."""
        joined = F.pad(th.cat(values, 1), (0, 1))
        entries = joined.index_select(1, self.sources[0])
        return entries - joined.index_select(1, self.sources[1]) if self.has_bits else entries


class Path(NamedTuple):
    """The distribution of each part, given the choices of some actions."""

    choices: list[tuple[MaskedChoices, th.Tensor]]
    """For each stage, with its options, `[batch, choice]`."""
    numbers: TruncatedNormal | None


class StructuredDistribution(Distribution):
    """A masked categorical for each choice, and a truncated normal for each number.

    Choices that depend on nothing make one stage. Otherwise each is a stage of its own. In a flat
    Box, a choice's entries rank its options: the chosen one has 1, and the others less.

    :param outputs: `[batch, column]`, if they do not depend on the choices.
    """

    def __init__(
        self, columns: Columns, outputs: th.Tensor | OutputsAfter, log_std: th.Tensor | None
    ) -> None:
        super().__init__()
        self._columns, self._outputs, self._log_std = columns, outputs, log_std
        self._structure = columns.structure
        self._masks: Any = None
        self._latest: tuple[th.Tensor, Path] | None = None

    def apply_masking(self, masks: Any) -> Self:
        """They are flat, or `DependentMasks`, or None."""
        self._masks, self._latest = masks, None
        return self

    def sample(self, rng: np.random.Generator | None = None) -> th.Tensor:
        return self._draw(False, rng)

    def mode(self) -> th.Tensor:
        """The likeliest value of each part in turn."""
        return self._draw(True, None)

    def log_prob(self, actions: th.Tensor) -> th.Tensor:
        path = self.path(actions)
        terms = [choices.log_prob(options) for choices, options in path.choices]
        if path.numbers is not None:
            terms.append(self._counted(path.numbers.log_prob(self._columns.of_numbers(actions))))
        return sum(terms[1:], terms[0])

    def entropy(self) -> th.Tensor:
        """The parts' own, along the choices of the actions last drawn or evaluated.

        Its mean over draws is the entropy of the whole action.
        """
        if self._latest is None:
            self.sample()
        assert self._latest is not None
        path = self._latest[1]
        terms = [choices.entropy() for choices, _ in path.choices]
        if path.numbers is not None:
            terms.append(self._counted(path.numbers.entropy()))
        return sum(terms[1:], terms[0])

    def path(self, actions: th.Tensor) -> Path:
        if self._latest is not None and self._latest[0] is actions:
            return self._latest[1]
        is_box = self._structure.is_box
        given = self._columns.of_options(actions) if is_box else actions.reshape(len(actions), -1)

        def read(choices: MaskedChoices, made: int, used: int) -> th.Tensor:
            if not is_box:
                return given.narrow(1, made, choices.grid.n_choices).long()
            entries = choices.grid.arrange(given.narrow(1, used, choices.grid.width))
            is_legal = choices.log_probs > ILLEGAL_LOGIT / 2
            return entries.where(is_legal, ILLEGAL_LOGIT).max(0).indices  # As the decoder reads it.

        self._latest = actions, self._walk(read)
        return self._latest[1]

    def _draw(self, deterministic: bool, rng: np.random.Generator | None) -> th.Tensor:
        ranks = []

        def pick(choices: MaskedChoices, *_: int) -> th.Tensor:
            scores = choices.log_probs
            scores = scores if deterministic else scores + gumbel_noise(scores, rng)
            best, options = scores.max(0)
            if self._structure.is_box:
                # A decoder with masks that the policy lacks then draws rightly among the legal.
                ranks.append(choices.grid.flatten(1 / (1 + (best - scores))))
            return options

        path = self._walk(pick)
        if not self._structure.is_box:
            actions = th.cat([options for _, options in path.choices], 1)
        elif (numbers := path.numbers) is None:
            actions = self._columns.entries(ranks)
        else:
            values = numbers.centres.clamp(-1, 1) if deterministic else numbers.sample(rng)
            actions = self._columns.entries([*ranks, values])
        self._latest = actions, path
        return actions

    def _walk(self, choose: Callable[[MaskedChoices, int, int], th.Tensor]) -> Path:
        """`choose` also gets how many choices, and how many options, came before."""
        columns, outputs, n_choices = self._columns, self._outputs, len(self._structure.sizes)
        if not callable(outputs) and isinstance(self._masks, DependentMasks):
            blocks = columns.blocks(outputs)
            outputs = lambda chosen: blocks[len(chosen)]  # noqa: E731
        stages: list[tuple[MaskedChoices, th.Tensor]] = []
        chosen: list[th.Tensor] = []
        used = 0
        while len(chosen) < n_choices:
            logits = outputs(chosen) if callable(outputs) else columns.of_options(outputs)
            # Sized by the logits, since a policy for sets takes any number of rows.
            grid = ChoiceGrid([logits.shape[1]]) if callable(outputs) else columns.grid
            assert grid is not None
            choices = MaskedChoices(grid, logits, self._mask_for(logits, chosen, used))
            stages.append((choices, choose(choices, len(chosen), used)))
            chosen, used = [*chosen, *stages[-1][1].unbind(1)], used + logits.shape[1]
        if self._log_std is None or not self._structure.number_columns:
            return Path(stages, None)
        centres = outputs(chosen) if callable(outputs) else columns.of_numbers(outputs)
        log_std = columns.log_stds(self._log_std)
        return Path(stages, TruncatedNormal(centres, log_std, columns.levels, columns.edges))

    def _mask_for(self, logits: th.Tensor, chosen: list[th.Tensor], used: int) -> th.Tensor | None:
        if (masks := self._masks) is None:
            return None
        if isinstance(masks, DependentMasks):
            made = th.stack(chosen, 1).cpu().numpy() if chosen else np.zeros((len(masks), 0), int)
            return th.as_tensor(masks.after(made), device=logits.device)
        masks = th.as_tensor(masks, device=logits.device)
        return masks.reshape(-1, masks.shape[-1]).narrow(1, used, logits.shape[1])

    def _counted(self, terms: th.Tensor) -> th.Tensor:
        """Summed over the numbers, but for those of an option that was not chosen."""
        if self._columns.has_owners and self._latest is not None:
            owners, (_, option) = self._columns.owners, self._latest[1].choices[0]
            terms = terms.where((owners == NONE) | (owners == option), 0.0)
        return terms.sum(1)

    def proba_distribution_net(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("The policy makes this distribution, and has its nets already.")

    proba_distribution = actions_from_params = log_prob_from_params = proba_distribution_net
