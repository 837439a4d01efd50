"""What every registered algorithm must do, on each kind of action that it takes.

Where a clause cannot apply, the test holds the algorithm to what it does instead:

- `random` learns nothing and has no weights, so the same seed must give the same actions.
- `pg` and `ars` have no critic to bootstrap from, so a timeout ends a return.
- sb3-contrib's own classes know nothing of masks. They play an env that has none, and the command
  line refuses them the others.
"""

import copy
import functools
from dataclasses import dataclass

import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common import callbacks
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.vec_env import VecNormalize

import sb3x
from sb3x.algorithms.base import MaskedAlgorithm
from sb3x.config.algorithm import Algorithm
from sb3x.config.registry import ALGORITHMS
from sb3x.multiagent.replay import TeamReplayLearner
from tests.probes import ACTION_SPACES, LEFT, RIGHT, AsDict, AsPicture, MaskedRooms, Room, Rooms
from tests.team_probes import TeamRooms
from tests.toys import violations

pytestmark = pytest.mark.filterwarnings("ignore:The env's actions are flattened")

NEVER_LEARNS = {"random"}
HAS_NO_CRITIC = {"pg", "ars"}

# An algorithm takes those of its family's settings that it has, and then its own.
SMALL = {"gamma": 0.9, "policy_kwargs": {"net_arch": [32]}, "steps": 2000, "n_envs": 4}
ON_ROLLOUTS = SMALL | {"learning_rate": 1e-2, "n_steps": 10, "batch_size": 40, "n_epochs": 2}
ON_REPLAY = SMALL | {
    "learning_rate": 5e-3,
    "steps": 1000,
    "buffer_size": 1000,
    "learning_starts": 40,
    "batch_size": 32,
    "train_freq": 1,
    "target_update_interval": 4,
    "tau": 0.2,
    "exploration_fraction": 1.0,
    "noise_std": 0.7,
    "n_quantiles": 8,
}
TEAM_ON_ROLLOUTS = ON_ROLLOUTS | {"steps": 1200, "exploration_fraction": 0.5}
TEAM_ON_REPLAY = ON_REPLAY | {"target_update_interval": 1, "batch_size": 64}
TEAM_ON_REPLAY |= {"train_freq": 2, "central_mixer_size": 32, "message_passes": 1, "steps": 1400}
# Or an actor settles before its critic has learned what a timeout leads to.
TEAM_ON_REPLAY |= {
    "ent_coef": 0.1,
    "action_penalty": 0.05,
}
TEAM_ON_REPLAY |= {"learning_rate": 5e-3, "critic_learning_rate": 1e-2, "final_lr_fraction": 0.3}
OWN = {
    "ppg": {"n_policy_iterations": 2, "n_aux_epochs": 1},
    "recurrent_ppo": {"policy_kwargs": {"net_arch": [], "lstm_hidden_size": 16}},
    "pqn": {"n_steps": 5, "batch_size": 20, "steps": 2000},
    "trpo": {"n_steps": 20, "cg_max_steps": 3, "n_critic_updates": 3, "target_kl": 0.05},
    "ars": {
        "n_envs": 1,
        "n_delta": 4,
        "n_eval_episodes": len(Room),
        "learning_rate": 0.5,
        "delta_std": 0.5,
        "policy_kwargs": {"net_arch": []},
    },
    "coma": {"ent_coef": 0.1, "steps": 2000},
    "mfac": {"ent_coef": 0.1, "steps": 2000},
    "isac": {"batch_size": 128, "steps": 2400},
    "matd3": {"action_penalty": 0.2, "steps": 2400},
    "crossq": {"policy_delay": 1},
    "random": {"steps": 200},
}
BRIEF = 80  # Steps, which give every algorithm some updates.
QUICK = {"ppo-choice", "dqn-choice", "sac-box", "mappo-choice"}
WRAPPERS = {"MlpPolicy": None, "CnnPolicy": AsPicture, "MultiInputPolicy": AsDict}


@dataclass(frozen=True)
class Case:
    algorithm: Algorithm
    actions: str

    def __str__(self):
        return f"{self.algorithm.name}-{self.actions}"

    @property
    def cls(self):
        return self.algorithm.load_class()

    @property
    def is_masked(self):
        return self.actions != "box" and issubclass(self.cls, MaskedAlgorithm)

    @property
    def settings(self):
        family = ON_REPLAY if issubclass(self.cls, OffPolicyAlgorithm) else ON_ROLLOUTS
        return copy.deepcopy(family | OWN.get(self.algorithm.name, {}))

    def env(self, wrapper=None):
        env = functools.partial(MaskedRooms if self.is_masked else Rooms, self.actions)
        return sb3x.make_vec_env(env, self.settings["n_envs"], seed=0, wrapper_class=wrapper)

    def model(self, venv=None, policy="MlpPolicy", seed=0, device="cpu"):
        known = self.algorithm.settings.model_fields
        settings = {name: value for name, value in self.settings.items() if name in known}
        return self.cls(policy, venv or self.env(), seed=seed, device=device, **settings)

    def play(self, model):
        """The room and the chance of going right, for each of some deterministic actions."""
        venv = self.env()
        sb3x.evaluate_policy(model, venv, 40)
        return [visit for history in venv.get_attr("history") for visit in history]

    def sides(self, model, room):
        return {RIGHT if chance > 0.5 else LEFT for at, chance in self.play(model) if at == room}


class TeamCase(Case):
    """One agent of two plays the rooms. Their masks are in the observation."""

    is_masked = False

    @property
    def settings(self):
        family = TEAM_ON_REPLAY if issubclass(self.cls, TeamReplayLearner) else TEAM_ON_ROLLOUTS
        return copy.deepcopy(family | OWN.get(self.algorithm.name, {}))

    def env(self, wrapper=None):
        env = functools.partial(TeamRooms, self.actions)
        return sb3x.make_vec_env(env, self.settings["n_envs"], seed=0)


TEAM_CASES = [
    TeamCase(algorithm, "box" if space is spaces.Box else "choice")
    for algorithm in ALGORITHMS.values()
    for space in algorithm.action_spaces
    if algorithm.for_teams
]
CASES = TEAM_CASES + [
    Case(algorithm, actions)
    for algorithm in ALGORITHMS.values()
    for actions, space in ACTION_SPACES.items()
    if isinstance(space, algorithm.action_spaces) and not algorithm.for_teams
]


def param(case, *more):
    """A case's tests share its trained model, and so a worker."""
    marks = [pytest.mark.xdist_group(f"contract-{case}")]
    marks += [] if str(case) in QUICK else [pytest.mark.slow]
    return pytest.param(case, *more, marks=marks, id="-".join(map(str, (case, *more[:1]))))


def each(cases):
    return pytest.mark.parametrize("case", [param(case) for case in cases])


each_case = each(CASES)
each_learner = each(case for case in CASES if case.algorithm.name not in NEVER_LEARNS)


@functools.cache
def trained(case):
    return case.model().learn(case.settings["steps"])


def weights(model):
    return np.concatenate([[], *(p.detach().cpu().ravel() for p in model.policy.parameters())])


def test_every_algorithm_has_a_case():
    assert {case.algorithm.name for case in CASES} == ALGORITHMS.keys()


@each_learner
def test_it_learns_a_probe(case):
    assert case.sides(trained(case), Room.PAYS_LEFT) == {LEFT}
    assert case.sides(trained(case), Room.PAYS_RIGHT) == {RIGHT}


@each(TEAM_CASES)
def test_every_agent_of_a_team_learns_its_part(case):
    venv = case.env()
    sb3x.evaluate_policy(trained(case), venv, 40)
    assert np.all(venv.get_attr("mate_was_right"))


@each_learner
def test_timeouts_bootstrap_and_terminations_do_not(case):
    at_timeout = RIGHT if case.algorithm.name in HAS_NO_CRITIC else LEFT
    assert case.sides(trained(case), Room.TIMEOUT) == {at_timeout}
    assert case.sides(trained(case), Room.END) == {RIGHT}


@each_case
def test_no_illegal_action_is_taken(case):
    model, venv = trained(case), case.env()
    for deterministic in (False, True):
        sb3x.evaluate_policy(model, venv, 40, deterministic)
    assert (violations(model.env), violations(venv)) == (0, 0)


@each_case
def test_the_same_seed_gives_the_same_weights(case):
    def outcome(seed):
        model = case.model(seed=seed).learn(BRIEF)
        return case.play(model), weights(model).tolist()

    assert outcome(1) == outcome(1) != outcome(2)


@each_case
def test_save_and_load_give_the_same_actions_and_training_goes_on(case, tmp_path):
    model = case.model().learn(BRIEF)
    model.save(tmp_path / "model")
    assert case.play(case.cls.load(tmp_path / "model", device="cpu")) == case.play(model)

    resumed = case.cls.load(tmp_path / "model", env=case.env(), device="cpu")
    np.testing.assert_array_equal(weights(resumed), weights(model))
    resumed.learn(BRIEF, reset_num_timesteps=False)
    assert resumed.num_timesteps >= 2 * BRIEF
    assert (weights(resumed) != weights(model)).any() != (case.algorithm.name in NEVER_LEARNS)
    assert violations(resumed.env) == 0


@each_case
def test_stock_callbacks_and_vec_normalize_work(case, tmp_path):
    venv, eval_env = VecNormalize(case.env()), VecNormalize(case.env(), training=False)
    every = BRIEF // 2 // venv.num_envs
    # SB3's own EvalCallback passes no masks.
    evaluator = sb3x.EvalCallback if case.is_masked else callbacks.EvalCallback
    evaluation = evaluator(eval_env, eval_freq=every, best_model_save_path=tmp_path, verbose=0)
    checkpoints = callbacks.CheckpointCallback(every, tmp_path, save_vecnormalize=True)
    model = case.model(venv).learn(BRIEF, [evaluation, checkpoints])

    saved = {"best_model.zip", "rl_model_80_steps.zip", "rl_model_vecnormalize_80_steps.pkl"}
    assert saved <= {file.name for file in tmp_path.iterdir()}
    assert np.isfinite([evaluation.best_mean_reward, *weights(model)]).all()
    rooms = eval_env.obs_rms["obs"].mean[0] if case.algorithm.for_teams else eval_env.obs_rms.mean
    assert rooms.sum() == pytest.approx(1, abs=0.01)  # It got the statistics.
    assert (violations(venv), violations(eval_env)) == (0, 0)


@each(case for case in CASES if case.algorithm.name != "ars")  # It ignores what one returns.
def test_a_callback_can_stop_it(case):
    model = case.model().learn(BRIEF, callbacks.StopTrainingOnMaxEpisodes(3))
    assert model.num_timesteps == 3 * model.n_envs


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(
    ("case", "policy"),
    [param(case, name) for case in CASES for name in WRAPPERS if name in case.cls.policy_aliases],
)
def test_each_policy_trains_on_each_device(case, policy, device, tmp_path):
    venv = case.env(WRAPPERS[policy])
    model = case.model(venv, policy, device=device)
    before = weights(model)
    model.learn(BRIEF)
    assert {parameter.device.type for parameter in model.policy.parameters()} <= {device}
    assert (weights(model) != before).any() != (case.algorithm.name in NEVER_LEARNS)
    if device == "cuda":
        model.save(tmp_path / "model")
        sb3x.evaluate_policy(case.cls.load(tmp_path / "model", device="cpu"), venv, 4)
    sb3x.evaluate_policy(model, venv, 4)
    assert violations(venv) == 0
