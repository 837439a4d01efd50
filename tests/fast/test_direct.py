import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from stable_baselines3.common.policies import BaseModel
from stable_baselines3.common.torch_layers import NatureCNN

from sb3x.fast import direct
from sb3x.networks.small_cnn import SmallCNN


@pytest.mark.parametrize("normalize_images", [False, True])
@pytest.mark.parametrize("kind", [NatureCNN, SmallCNN])
@pytest.mark.parametrize("shape", [(2, 40, 48), (3, 37, 42)])
def test_shortcuts_for_pictures_give_stock_features_and_gradients(kind, normalize_images, shape):
    th.manual_seed(0)
    space = spaces.Box(0, 255, shape, np.uint8)
    extractor = kind(space, features_dim=8)
    model = BaseModel(
        space, spaces.Discrete(2), features_extractor=extractor, normalize_images=normalize_images
    )
    obs = th.randint(256, (3, *space.shape), dtype=th.uint8)
    ours, stock = (
        (features, th.autograd.grad(features.sum(), list(extractor.parameters())))
        for features in (direct.features(model, obs), model.extract_features(obs, extractor))
    )
    th.testing.assert_close(ours, stock, atol=1e-3, rtol=1e-4)
