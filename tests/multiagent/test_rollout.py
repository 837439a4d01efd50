import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3
import torch as th
from gymnasium import spaces

import sb3x
from sb3x.multiagent.batch import Batch
from sb3x.networks.team.frames import picked
from tests.team_probes import Game, Skirmish


def short_cartpole():
    return gym.make("CartPole-v1", max_episode_steps=14)


class LonePole(Game):
    """CartPole as a team of one, whose state says nothing."""

    members = dict.fromkeys(["pole"], (4, spaces.Discrete(2)))
    state_space = spaces.Box(0, 1, (1,))

    def __init__(self):
        self.pole = short_cartpole()

    def begin(self, seed):
        self.seen, _ = self.pole.reset(seed=seed)

    def observe(self):
        return {"pole": self.seen}

    def state(self):
        return np.zeros(1, np.float32)

    def play(self, actions):
        self.seen, *outcome, _ = self.pole.step(actions["pole"])
        return outcome


def test_mappo_with_one_agent_gives_ppos_loss_and_weights():
    settings = {"n_steps": 40, "batch_size": 80, "n_epochs": 4, "learning_rate": 0.05, "seed": 0}
    settings |= {"ent_coef": 0.01, "clip_range": 0.002, "max_grad_norm": 1e9, "device": "cpu"}
    nets = {"net_arch": [8], "activation_fn": th.nn.Tanh, "optimizer_class": th.optim.SGD}
    poles = sb3x.make_vec_env(short_cartpole, 2)
    ppo = stable_baselines3.PPO("MlpPolicy", poles, policy_kwargs=nets, **settings)
    mappo = sb3x.MAPPO(
        "MlpPolicy",
        sb3x.make_vec_env(LonePole, 2),
        normalize_value=False,
        policy_kwargs=nets | {"agent_ids": False},
        **settings,
    )
    theirs, ours = ppo.policy, mappo.policy
    layers = {
        theirs.mlp_extractor.policy_net[0]: ours.actor.encoder.mlp.layers[0],
        theirs.action_net: ours.actor.head.layers[0],
        theirs.mlp_extractor.value_net[0]: ours.critic.head.layers[0],
        theirs.value_net: ours.critic.head.layers[1],
    }
    for their_layer, our_layer in layers.items():
        our_layer.load_state_dict(their_layer.state_dict(), strict=False)

    taken = []
    ppo.learn(80, lambda step, _: taken.append(step["actions"][:, None]) or True)
    mappo._explore = lambda *_: taken.pop(0)
    mappo.learn(80)

    assert ppo.logger.name_to_value["train/clip_fraction"] > 0
    logged = mappo.logger.name_to_value
    loss = logged["train/policy_loss"] + 0.5 * logged["train/value_loss"]
    expected = ppo.logger.name_to_value["train/loss"]
    assert loss - 0.01 * logged["train/entropy"] == pytest.approx(expected, rel=1e-4)
    for their_layer, our_layer in layers.items():
        th.testing.assert_close(our_layer.weight, their_layer.weight, atol=1e-4, rtol=0)


@pytest.mark.parametrize("algorithm", [sb3x.COMA, sb3x.MFAC])
def test_the_counterfactual_advantage_has_zero_mean_under_the_policy(algorithm):
    venv = sb3x.make_vec_env(Skirmish, 4, seed=0)
    model = algorithm("MlpPolicy", venv, learning_rate=0.01, n_steps=4, seed=0).learn(64)
    model.learn(16, lambda *_: model.num_timesteps < 16)
    samples, mean = model._samples(), 0
    outputs, _ = model.policy.actor(samples.frames)
    probs = model.policy.actor.log_probs(outputs, samples.frames, model._exploration()).exp()
    for action in range(4):
        samples.actions[..., 0] = action
        mean += (picked(probs, samples.actions) * model._advantages(samples))[..., 0]
    assert model._advantages(samples).abs().mean() > 1e-3
    th.testing.assert_close(mean, th.zeros_like(mean), atol=1e-5, rtol=0)


def test_both_grus_carry_on_across_rollouts():
    def hidden_after(n_steps):
        venv = sb3x.make_vec_env("MPESpread-v0", 2, seed=0, env_kwargs={"max_cycles": 7})
        model = sb3x.MAPPO("MlpPolicy", venv, 0.0, n_steps=n_steps, recurrent=True, seed=0)
        return model.learn(24)._first_hidden

    assert hidden_after(12).abs().mean(dim=(1, 2, 3)).min() > 0.01
    th.testing.assert_close(hidden_after(3), hidden_after(12))


def test_an_agents_own_return_ends_at_its_death_and_the_teams_does_not():
    venv = sb3x.make_vec_env(Skirmish, 4, seed=0)
    model = sb3x.IAC("MlpPolicy", venv, n_steps=20, seed=0)
    chains = model.learn(1, lambda *_: model.num_timesteps < 80)._chains
    batch = Batch.of(chains, chains.follow(chains.starts(), 6), model.device)
    dies = (batch.acting > 0) & ~batch.next.alive & ~batch.terminated
    own, shared = (batch.td_terms(0.5, team_reward) for team_reward in (False, True))
    assert dies.any()
    assert not own.discounts[dies].any()
    assert (shared.discounts.expand_as(dies)[dies] == 0.5).all()
