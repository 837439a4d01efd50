# For ppo and maskable_ppo, by env id. Each entry is part of a run config.

default:
  n_envs: 8
  n_timesteps: 300_000
  normalize: true
  hyperparams:
    n_steps: 256
    batch_size: 128
    n_epochs: 10

Portfolio-v0: &portfolio
  n_envs: 64
  n_timesteps: 1_000_000
  policy: PerAssetPolicy
  # The observations come scaled, by past prices alone. Daily returns are too small to fit raw.
  normalize: {norm_obs: false, norm_reward: true}
  # The validation split is one fixed episode.
  eval_episodes: 1
  hyperparams: &portfolio_hyperparams
    learning_rate: 3e-3
    n_steps: 32
    batch_size: 512
    n_epochs: 2
    # A trade can be undone within days, so later returns are mostly noise to it.
    gamma: 0.9
    gae_lambda: 0.9
    ent_coef: 0.003

PortfolioDiscrete-v0:
  <<: *portfolio
  hyperparams:
    <<: *portfolio_hyperparams
    gamma: 0.95

PortfolioContinuous-v0: *portfolio

# The values are RL Baselines3 Zoo's.
CartPole-v1:
  n_envs: 8
  n_timesteps: 100_000
  hyperparams:
    learning_rate: lin_1e-3
    n_steps: 32
    batch_size: 256
    n_epochs: 20
    gamma: 0.98
    gae_lambda: 0.8
    clip_range: lin_0.2
