import pytest
import torch as th

import sb3x
from sb3x.errors import InputError
from tests.toys import QUICK, random_prices


@pytest.mark.parametrize(
    ("env_id", "swapped"),
    [
        ("Portfolio-v0", [3, 4, 5, 0, 1, 2]),
        ("PortfolioDiscrete-v0", [0, 3, 4, 1, 2]),
        ("PortfolioContinuous-v0", [1, 0, 2]),
    ],
)
def test_swapping_two_assets_swaps_their_outputs(env_id, swapped):
    venv = sb3x.make_vec_env(env_id, env_kwargs={"prices": random_prices(assets=2)})
    policy = sb3x.PPO("PerAssetPolicy", venv, **QUICK).policy
    observation = th.rand(5, *venv.observation_space.shape)
    mirrored = th.cat(
        [observation[:, :-1].view(5, -1, 2).flip(2).flatten(1), observation[:, -1:]], 1
    )
    first, second = (
        policy.action_net(policy.mlp_extractor.forward_actor(x)) for x in (observation, mirrored)
    )
    th.testing.assert_close(first[:, swapped], second)
    assert not th.allclose(first, second)
    th.testing.assert_close(policy.predict_values(observation), policy.predict_values(mirrored))


@pytest.mark.parametrize(
    "env_id", [f"Portfolio{kind}-v0" for kind in ("", "Discrete", "Continuous")]
)
def test_every_weight_trains_and_is_saved(env_id, tmp_path):
    model = sb3x.PPO("PerAssetPolicy", sb3x.make_vec_env(env_id, 2), **QUICK)
    before = [parameter.clone() for parameter in model.policy.parameters()]
    model.learn(64).save(tmp_path / "model")
    after = sb3x.PPO.load(tmp_path / "model").policy.parameters()
    for old, trained, loaded in zip(before, model.policy.parameters(), after, strict=True):
        assert not th.equal(old, trained)
        assert th.equal(trained, loaded)


def test_another_env_is_refused():
    with pytest.raises(InputError, match="portfolio env"):
        sb3x.PPO("PerAssetPolicy", "CartPole-v1")


def test_a_feature_of_the_users_reaches_its_own_asset_alone():
    prices = random_prices(assets=2)
    features = prices.add_suffix(":level").assign(rate=1.0)
    venv = sb3x.make_vec_env("Portfolio-v0", env_kwargs={"prices": prices, "features": features})
    actor = sb3x.PPO("PerAssetPolicy", venv, **QUICK).policy.mlp_extractor.forward_actor
    observation = th.rand(1, 10 * 2 + 1)
    changed = observation.index_fill(1, th.tensor(7 * 2 + 1), 3.0)
    assert (actor(observation) != actor(changed)).any(dim=2).tolist() == [[False, True]]
