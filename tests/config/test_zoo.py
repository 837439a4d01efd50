from contextlib import suppress

import pytest
import sb3_contrib
from hypothesis import example, given
from hypothesis import strategies as st

from sb3x.config.zoo.literals import parse_python
from sb3x.errors import InputError
from tests.config.samples import resolved, write

ZOO = """
default:
  n_timesteps: !!float 7e3
atari:
  env_wrapper:
    - stable_baselines3.common.atari_wrappers.AtariWrapper: {clip_reward: False}
  frame_stack: 3
  policy: cnnpolicy
Acrobot-v1: &shared
  n_envs: 3
  n_timesteps: 5_000
  Learning_Rate: lin_2e-3
  normalize: "{'norm_obs': False}"
  policy_kwargs: "dict(activation_fn=th.nn.ELU,
                       net_arch=[dict(pi=[8] * 2, vf=[4,])], log_std_init=-1.5,)"
Hopper-v2:
  <<: *shared
  n_envs: 2
  env_wrapper: gym.wrappers.old_home.ClipAction
  frame_stack: 2
AntBulletEnv-v0: *shared
"""


def test_an_entry_translates_without_a_preset(tmp_path):
    config, _ = resolved(tmp_path, ZOO, algo="PPO", env="acrobot-v1", hyperparams={"gamma": 0.5})
    assert (config.env, config.n_envs, config.n_timesteps) == ("Acrobot-v1", 3, 5000)
    assert (config.normalize.norm_obs, config.normalize.norm_reward) == (False, True)
    assert config.hyperparams["policy_kwargs"] == {
        "net_arch": {"pi": [8, 8], "vf": [4]},
        "activation_fn": "ELU",
        "log_std_init": -1.5,
    }
    expected = {"learning_rate": "lin_2e-3", "gamma": 0.5, "n_steps": 2048, "batch_size": 64}
    assert config.hyperparams.items() >= expected.items()
    assert resolved(tmp_path, config.to_yaml())[0] == config


def test_the_entry_is_found_by_version_by_kind_or_by_default(tmp_path):
    config, notes = resolved(tmp_path, ZOO, algo="ppo", env="Hopper-v5")
    stack = {"sb3x.wrappers:FrameStack": {"frame_stack": 2}}
    assert (config.n_envs, config.wrappers) == (2, ["gymnasium.wrappers:ClipAction", stack])
    assert "other version" in notes

    config, _ = resolved(tmp_path, ZOO, algo="a2c", env="ALE/Pong-v5")
    frames = {"sb3x.wrappers:AtariFrames": {"clip_reward": False, "frame_stack": 3}}
    assert (config.policy, config.wrappers, config.env_kwargs) == ("CnnPolicy", [frames], {})

    config, notes = resolved(tmp_path, ZOO, algo="ppo_lstm", env="CartPole-v1")
    assert (config.algo, config.n_timesteps) == ("recurrent_ppo", 7000)
    assert "the default one" in notes

    config, _ = resolved(tmp_path, ZOO, algo="ppo", env="AntBulletEnv-v0")
    assert config.env == "pybullet_envs_gymnasium:AntBulletEnv-v0"


def test_qrdqn_has_sb3_contribs_defaults(tmp_path):
    entry = {"batch_size": 20, "policy_kwargs": "dict(n_quantiles=7)"}
    ours = resolved(tmp_path, {"default": entry}, algo="qrdqn", env="CartPole-v1")[0].hyperparams
    stock = sb3_contrib.QRDQN("MlpPolicy", "CartPole-v1", batch_size=20, buffer_size=1)
    for name in ("learning_rate", "exploration_fraction", "exploration_final_eps", "max_grad_norm"):
        assert ours[name] == getattr(stock, name)
    assert ours["policy_kwargs"] == {"optimizer_kwargs": stock.policy_kwargs["optimizer_kwargs"]}
    assert ours["n_quantiles"] == 7


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"n_timestep": 5}, "Did you mean 'n_timesteps'"),
        ({"gamma": 7}, "gamma=7"),
        ({"frame_stack": 0}, "frame_stack=0"),
        ({"policy_kwargs": "dict(net_arc=[1])"}, "Did you mean 'net_arch'"),
        ({"policy_kwargs": "dict(net_arch=open('made', 'w'))"}, "is code to run"),
        ({"policy_kwargs": "dict(net_arch=[1"}, "not valid Python"),
        ({"normalize": "{'norm_obs': True, 'norm_obs': False}"}, "given twice"),
        ({"env_wrapper": "absent.wrappers.Blur"}, "needs absent, which is not installed"),
        ({"env_wrapper": ["Blur"]}, "module.Class"),
        ({"replay_buffer_class": "HerReplayBuffer"}, "HER"),
        (None, "must hold"),
    ],
)
def test_a_fault_names_the_file_and_the_entry(cli, tmp_path, entry, message):
    (file,) = write(tmp_path, {"Pendulum-v1": entry})
    status, _, err = cli("train", "--config", file, "--algo", "sac", "--env", "Pendulum-v1")
    assert (status, list(tmp_path.iterdir())) == (2, [file])
    assert "0.yaml, Pendulum-v1: " in err
    assert message in err


def test_an_entry_must_be_named_and_be_there(tmp_path):
    with pytest.raises(InputError, match="Pass --algo and --env"):
        resolved(tmp_path, ZOO)
    with pytest.raises(InputError, match=r"no entry for Acrobat-v1.*Did you mean 'Acrobot-v1'"):
        resolved(tmp_path, {"Acrobot-v1": {}}, algo="ppo", env="Acrobat-v1")


plain = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | st.text(max_size=4),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=8,
)


@given(plain)
def test_python_values_read_as_python_reads_them(value):
    assert parse_python(repr(value), "setting") == value


@given(st.text("dict()[]{}=,.*-:'1 x\\\0", max_size=12))
@example("[" * 3000)
@example("-" * 3000 + "1")
@example("[0] * 99999999999")
@example("[[[0] * 999] * 999] * 999")
def test_any_text_gives_a_small_value_or_a_plain_refusal(text):
    with suppress(InputError):
        assert len(repr(parse_python(text, "setting"))) < 10_000
