"""sb3x's own config files, alone and beside translated ones."""

import subprocess
import sys

import pytest

from sb3x.errors import InputError
from tests.config import samples as s
from tests.config.samples import resolved, write, xuance

OWN = "algo: td3\nenv: Pendulum-v1\n"


def test_names_and_booleans_may_be_in_any_case(tmp_path):
    text = """
    Algo: TD3
    ENV: pendulum-V1
    Normalize: fAlse
    Device: CPU
    Env_Kwargs: {G: 1}
    Hyperparams: {Noise_Type: Normal, Policy: mlppolicy, POLICY_KWARGS: {Activation_Fn: tanh}}
    """
    config, _ = resolved(tmp_path, text)
    assert (config.env, config.policy, config.device) == ("Pendulum-v1", "MlpPolicy", "cpu")
    assert (config.env_kwargs, config.normalize.norm_obs) == ({"G": 1}, False)
    assert config.hyperparams["policy_kwargs"]["activation_fn"] == "Tanh"


@pytest.mark.parametrize(
    ("first", "second", "flags", "start"),
    [
        ("sede: 1", "seed: 1", {}, r"\S*0.yaml: Unknown setting 'sede'. Did you mean 'seed'"),
        ("seed: 1", "hyperparams: {tau: 3}", {}, r"\S*1.yaml: Bad td3 hyperparameter tau=3"),
        ("hyperparams: {n_envs: 0}", "seed: 1", {}, r"\S*0.yaml: Bad setting n_envs=0"),
        ("hyperparams: {tau: 0.5}", "seed: 1", {"hyperparams": {"tau": 3}}, "Bad td3"),
        ("seed: 1", "algo: td4", {}, r"\S*1.yaml: Unknown algorithm"),
    ],
)
def test_a_fault_is_laid_at_the_file_that_holds_it(tmp_path, first, second, flags, start):
    with pytest.raises(InputError, match=f"^{start}"):
        resolved(tmp_path, OWN + first, second, **flags)


def test_the_preset_can_be_turned_off(tmp_path):
    assert resolved(tmp_path, OWN)[0].hyperparams["policy_kwargs"]
    assert resolved(tmp_path, OWN + "preset: false")[0].hyperparams["policy_kwargs"] is None


def test_groups_in_a_list_get_their_presets_as_named_ones_do(tmp_path):
    listed, _ = resolved(tmp_path, "env: MPEPush-v0\ngroups: [random, mappo]")
    named, _ = resolved(tmp_path, "env: MPEPush-v0\ngroups: {adversary: random, agent: mappo}")
    assert (listed.algo, listed.groups) == ("mappo", list(named.groups.values()))


def test_a_translated_file_takes_its_turn_among_ours(tmp_path):
    config, _ = resolved(tmp_path, "n_envs: 7\ncheckpoint_every: 9", xuance("PPO", s.ROLLOUT))
    assert (config.n_envs, config.checkpoint_every) == (4, 9)
    config, _ = resolved(tmp_path, xuance("PPO", s.ROLLOUT), "n_envs: 7")
    assert (config.n_envs, config.hyperparams["batch_size"]) == (7, 42)


def test_a_dry_run_has_notes_apart_from_the_config_and_needs_no_torch(tmp_path):
    (file,) = write(tmp_path, xuance("QMIX", s.BATTLE, s.Q, s.MEMORY, env_seed=3))
    code = f"""
import sys
from sb3x.cli import main
status = main(["train", "--config", {str(file)!r}, "--env", "SMAX", "--dry-run"])
sys.exit(status or "torch" in sys.modules or "jax" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "no effect: env_seed" in done.stderr
    assert resolved(tmp_path, done.stdout)[0].to_yaml() == done.stdout


def test_a_presets_small_picture_goes_with_its_own_network(tmp_path):
    doom = {"algo": "ppo", "env": "DoomTakeCover-v0"}
    assert resolved(tmp_path, **doom)[0].env_kwargs["fovea"]
    assert "game_variables" not in resolved(tmp_path, **doom, policy="CnnPolicy")[0].env_kwargs
    own = {"features_extractor_class": "stable_baselines3.common.torch_layers:NatureCNN"}
    config, _ = resolved(tmp_path, **doom, hyperparams={"policy_kwargs": own})
    assert "size" not in config.env_kwargs
    assert "features_extractor_kwargs" not in config.hyperparams["policy_kwargs"]


def test_a_run_that_starts_from_another_sees_what_that_one_saw(tmp_path):
    earlier, _ = resolved(tmp_path, algo="ppo", env="DoomBasic-v0", preset=False)
    earlier.write(tmp_path / "config.yaml")
    assert resolved(tmp_path, init_from=str(tmp_path))[0].env_kwargs == {}
