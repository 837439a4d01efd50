"""What XuanCe's keys become. The expected values are worked out from XuanCe's own loops."""

import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sb3x.config import yaml_text
from sb3x.config.xuance.keys import WHY_UNUSED
from sb3x.errors import InputError
from tests.config import samples as s
from tests.config.samples import resolved, xuance

DQN = xuance("DQN", s.Q)
PPO = xuance("PPO", s.ROLLOUT)
MADDPG = xuance("MADDPG", s.PUSH, s.SOFT, s.NOISE, continuous_action=True)
QMIX = xuance("QMIX", s.BATTLE, s.Q, s.MEMORY)
MAPPO = xuance("MAPPO", s.SPREAD, s.PASSES, buffer_size=40)
RANDOM = {"agent": "RANDOM", **s.PUSH}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("configs")


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (DQN, {"train_freq": 3, "target_update_interval": 7 * 3 * 4, "exploration_fraction": 0.1}),
        (DQN | {"n_epochs": 2}, {"gradient_steps": 2, "target_update_interval": 42}),
        (DQN | {"agent": "PerDQN"}, {"exploration_fraction": 0.4, "prioritized": True}),
        (
            DQN | {"decay_step_greedy": 160_000},
            {"exploration_fraction": 1, "exploration_final_eps": 0.5},
        ),
        (DQN | {"use_grad_clip": False, "grad_clip_norm": 3}, {"max_grad_norm": None}),
        (DQN | {"end_factor_lr_decay": 0.25}, {"learning_rate": "lin_0.0004_to_0.0001"}),
        (PPO | {"target_kl": 0.1}, {"n_steps": 12, "batch_size": 24, "target_kl": None}),
        (PPO | {"use_gae": False, "gae_lambda": 0.5}, {"gae_lambda": 1, "max_grad_norm": math.inf}),
        (PPO | {"agent": "A2C"}, {"n_epochs": 2, "batch_size": 24, "use_rms_prop": False}),
        (PPO | {"agent": "PPG", "policy_nepoch": 5}, {"n_epochs": 5, "n_policy_iterations": 1}),
        (
            xuance("TD3", s.SOFT, s.NOISE),
            {"learning_rate": 0.002, "critic_learning_rate": 0.003, "noise_fraction": 0.25},
        ),
        (xuance("SAC", alpha=0.3, use_automatic_entropy_tuning=True), {"ent_coef": "auto"}),
        (xuance("SAC", alpha=0.3, use_automatic_entropy_tuning=False), {"ent_coef": 0.3}),
        (xuance("SAC", policy="Categorical_SAC"), {"target_entropy_ratio": 0.5}),
        (
            QMIX,
            {"buffer_size": 300 * 120, "train_freq": [4, "episode"], "exploration_fraction": 0.1},
        ),
        (QMIX, {"target_update_interval": 7, "tau": 1, "final_lr_fraction": 0.5}),
        (QMIX | {"agent": "IQL"}, {"exploration_fraction": 0.4, "team_reward": True}),
        (QMIX | {"agent": "OWQMIX", "alpha": 0.4}, {"alpha": 0.4}),
        (MAPPO, {"n_steps": 10, "batch_size": 20, "critic_input": "observations"}),
        (MAPPO | {"end_factor_lr_decay": 0.1}, {"final_lr_fraction": 1}),
        (MAPPO | s.MEMORY | {"use_linear_lr_decay": False}, {"final_lr_fraction": 0.5}),
        (QMIX | {"agent": "DCG", "double_q": False}, {"double": True}),
        # Each rollout of 48 steps makes 4 updates, so a twelfth of the decay is done.
        (
            PPO | {"agent": "A2C", "learning_rate": 1, "end_factor_lr_decay": 0.4},
            {"learning_rate": "lin_1_to_0.95"},
        ),
        (
            xuance("MADDPG", s.PUSH, s.SOFT, start_noise=0.3),
            {"noise_std": 0.3, "noise_std_final": None},
        ),
        (MAPPO | {"end_factor_lr_decay": 0.1, "agent": "IAC"}, {"final_lr_fraction": 0.1}),
        (MAPPO | s.MEMORY, {"n_steps": 10 * 25, "recurrent": True}),
        (MADDPG | {"activation_action": "sigmoid"}, {"noise_std": 0.6, "noise_std_final": 0.2}),
    ],
)
def test_keys_mean_what_they_do_in_xuance(folder, keys, expected):
    hyperparams = resolved(folder, keys)[0].hyperparams
    assert {name: hyperparams[name] for name in expected} == expected


@given(st.integers(1, 40), st.integers(1, 40))
def test_updates_come_as_often_as_in_xuances_loop(folder, n_envs, period):
    config, _ = resolved(folder, DQN | {"parallels": n_envs, "training_frequency": period})
    rounds = [index for index in range(1, 400) if index * n_envs % period == 0]
    assert config.hyperparams["train_freq"] == rounds[1] - rounds[0]
    assert config.hyperparams["target_update_interval"] == rounds[6] * n_envs


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (DQN, {"net_arch": [12, 10], "activation_fn": "ReLU"}),
        (DQN | {"representation": "Basic_Identical"}, {"net_arch": [10]}),
        (DQN | {"agent": "Duel_DQN"}, {"net_arch": [12, 5]}),
        (PPO | {"agent": "PPG"}, {"net_arch": {"pi": [12, 6], "vf": [12, 14]}}),
        (
            PPO,
            {
                "net_arch": {"pi": [6], "vf": [14]},
                "features_extractor_kwargs": {"widths": [12], "activation": "ReLU"},
            },
        ),
        (QMIX, {"net_arch": [9], "gru_size": 5, "head_arch": [10]}),
    ],
)
def test_networks_carry_over(folder, keys, expected):
    options = resolved(folder, keys)[0].hyperparams["policy_kwargs"]
    assert {name: options[name] for name in expected} == expected


@pytest.mark.parametrize(
    "keys", [DQN, PPO, MADDPG, QMIX, MAPPO, RANDOM, DQN | s.ATARI | s.PICTURES]
)
def test_every_key_is_accounted_for_and_the_result_reads_back(folder, keys):
    keys = {"log_dir": "logs", "PER_alpha": 0.5, "use_rewnorm": False, "rewnorm_range": 2} | keys
    config, notes = resolved(folder, keys)
    accounts = re.findall(r": (?:used: (.*)\.|no effect: (.*?):)", notes)
    named = [item.split()[0] for pair in accounts for item in "".join(pair).split(", ")]
    assert sorted(named) == sorted(keys)
    assert f"no effect: log_dir: {WHY_UNUSED['log_dir']}" in notes
    assert resolved(folder, config.to_yaml())[0].to_yaml() == config.to_yaml()


def test_no_preset_is_mixed_in_and_departures_are_told(folder):
    config, notes = resolved(folder, DQN | {"agent": "QRDQN"})
    assert (config.hyperparams["n_steps"], config.normalize.norm_obs) == (1, False)
    assert "quantile Huber" in notes


@pytest.mark.parametrize(
    ("keys", "flags", "expected"),
    [
        (PPO, {"n_envs": 1}, {"batch_size": 6}),
        (PPO, {"hyperparams": {"n_steps": 100}}, {"batch_size": 200}),
        (PPO, {"hyperparams": {"batch_size": 5}}, {"batch_size": 5}),
        (DQN, {"n_timesteps": 4000}, {"exploration_fraction": 0.5}),
        (DQN, {"hyperparams": {"train_freq": 1}}, {"target_update_interval": 28}),
        (DQN, {"algo": "c51"}, {"head": "categorical", "train_freq": 3}),
        (QMIX, {"algo": "iql"}, {"exploration_fraction": 0.4}),
        (
            xuance("TD3", s.SOFT, s.NOISE),
            {"hyperparams": {"learning_rate": 0.5, "noise_std": "lin_0.1"}},
            {"learning_rate": 0.5, "critic_learning_rate": None, "noise_std_final": None},
        ),
    ],
)
def test_flags_win_and_derived_values_follow(folder, keys, flags, expected):
    hyperparams = resolved(folder, keys, **flags)[0].hyperparams
    assert {name: hyperparams[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("keys", "flag", "env", "kwargs"),
    [
        (QMIX, None, "SMAC/8m-v0", {}),
        (QMIX, "smax", "SMAX/8m-v0", {}),
        (QMIX, "SMAX-v0", "SMAX/8m-v0", {}),
        (QMIX | {"env_id": "mmm2"}, "SMACLITE", "SMAClite/MMM2-v0", {}),
        (QMIX, "SMAX/3m-v0", "SMAX/3m-v0", {}),
        (MADDPG, None, "MPEPush-v0", {"continuous_actions": True}),
        (MADDPG, "MPESpread-v0", "MPESpread-v0", {"continuous_actions": True}),
        (MADDPG, "mine:make", "mine:make", {}),
        (MADDPG | {"env_name": "NewEnv_MAS"}, "mine:make", "mine:make", {}),
        (DQN | {"env_id": "CarRacing-v3"}, None, "CarRacing-v3", {"continuous": False}),
        (DQN | {"env_id": "CarRacing-v3"}, "Acrobot-v1", "Acrobot-v1", {}),
        (PPO | {"env_id": "InvertedPendulum-v2"}, None, "InvertedPendulum-v5", {}),
        (
            QMIX | {"env_name": "RoboticWarehouse", "env_id": "rware-tiny-2ag-v1"},
            None,
            "rware-tiny-2ag-v2",
            {},
        ),
        (
            PPO | {"env_name": "MetaDrive", "env_config": {"map": 3}},
            None,
            "MetaDrive-v0",
            {"map": 3},
        ),
        (
            PPO | {"env_name": "MetaDrive", "env_config": None, "map": "S"},
            None,
            "MetaDrive-v0",
            {"map": "S"},
        ),
        (
            QMIX | {"env_name": "Football", "env_id": "corner", "num_agent": 2},
            None,
            "Football/academy_corner-v0",
            {"n_agents": 2},
        ),
    ],
)
def test_the_env(folder, keys, flag, env, kwargs):
    config, _ = resolved(folder, keys, **({"env": flag} if flag else {}))
    assert (config.env, config.env_kwargs) == (env, kwargs)


@pytest.mark.parametrize(
    ("keys", "note"),
    [
        (xuance("MADDPG", s.PUSH, s.SOFT, start_noise=0.3), "the noise stays at start_noise"),
        (xuance("TD3", s.SOFT, start_noise=0.3), "the noise stays at start_noise"),
        (xuance("TD3", s.SOFT, end_noise=0.3), "no effect: end_noise"),
        (MADDPG | {"activation_action": "softmax"}, "XuanCe's actions sum to 1"),
        (DQN | {"device": "cuda:0"}, "device: cuda:0 becomes auto"),
    ],
)
def test_what_is_dropped_or_changed_has_a_note(folder, keys, note):
    assert note in resolved(folder, keys)[1]


def test_competing_groups_take_a_config_each(folder):
    assert resolved(folder, MADDPG)[0].groups == "apart"
    config, _ = resolved(folder, RANDOM, MADDPG, hyperparams={"tau": 0.5})
    assert [group.algo for group in config.groups] == ["random", "maddpg"]
    assert (config.n_timesteps, config.env_kwargs) == (20_000, {"continuous_actions": True})
    assert config.groups[1].hyperparams["tau"] == 0.5
    assert resolved(folder, config.to_yaml())[0] == config

    config, notes = resolved(folder, MADDPG, MAPPO | {"parallels": 20}, hyperparams={"n_epochs": 9})
    assert config.groups[1].hyperparams.items() >= {"n_steps": 10, "n_epochs": 9}.items()
    assert "no effect: its own env, env_kwargs, n_envs" in notes


@given(st.randoms(use_true_random=False))
def test_a_file_reads_the_same_however_it_is_typed(folder, random):
    keys = PPO | {"use_obsnorm": True, "learning_rate": 0.001}
    text = yaml_text.dump(keys).replace("20000", random.choice(["2e4", "20_000", "2.0E+4"]))
    text = text.replace("0.001", "1e-3").replace(":\n- 12", ": [12, ]")
    text = "".join(random.choice([letter, letter.swapcase()]) for letter in text)
    assert resolved(folder, "\ufeff" + text.replace("\n", "\r\n"))[0] == resolved(folder, keys)[0]


anything = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3)


@given(st.sampled_from([DQN, PPO, MADDPG, QMIX, MAPPO]), st.data())
def test_any_value_is_taken_or_refused_with_the_files_name(folder, keys, data):
    change = {data.draw(st.sampled_from(list(keys))): data.draw(anything | st.lists(anything))}
    try:
        config, _ = resolved(folder, keys | change)
    except InputError as error:
        assert "0.yaml: " in str(error)  # noqa: PT017 (either outcome is right)
    else:
        assert resolved(folder, config.to_yaml())[0] == config


@pytest.mark.parametrize(
    ("configs", "flags", "message"),
    [
        ([DQN | {"gama": 0.5}], "", "0.yaml: Unknown XuanCe key 'gama'. Did you mean 'gamma'"),
        ([DQN | {"gamma": 2}], "", "0.yaml: Bad XuanCe key gamma=2"),
        ([DQN | {"parallels": 2.5}], "", "parallels=2.5"),
        ([DQN | {"Gamma": 0.5}], "", "'gamma' is given twice"),
        ([DQN | {"activation": "reul"}], "", "Did you mean 'relu'"),
        ([DQN | {"agent": "DuelDQN"}], "", "Did you mean 'Duel_DQN'"),
        ([DQN | {"agent": "DreamerV3", "horizon": 1}], "", "does not have XuanCe's agent"),
        (
            [QMIX | {"env_name": "atari", "env_id": "pong_v3", "obs_type": "grayscale_image"}],
            "",
            "team algorithms read flat observations",
        ),
        ([DQN | {"env_name": "Box3D"}], "", "Did you mean 'Box2D'"),
        ([DQN | {"env_id": "CartPol-v1"}], "", "0.yaml: Unknown env 'CartPol-v1'"),
        ([DQN | s.PICTURES | {"strides": [1]}], "", "lists of one length"),
        ([DQN], "--n-envs 0", "error: Bad setting n_envs=0"),
        ([DQN, DQN], "", "dqn trains one agent"),
        ([MADDPG, MADDPG], "--algo isac", "leave out --algo"),
        ([QMIX | {"use_rnn": False}], "", "go together"),
        ([QMIX | {"env_id": "MMM2"}], "--env SMAX", "SMAClite/MMM2-v0"),
        ([MADDPG | {"env_name": "NewEnv_MAS"}], "", "Give it with --env"),
    ],
)
def test_a_fault_exits_2_and_is_named(cli, folder, configs, flags, message):
    status, out, err = cli("train", "--config", *s.write(folder, *configs), *flags.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
