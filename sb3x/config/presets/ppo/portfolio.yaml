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
  algos:
    recurrent_ppo:
      policy: MlpPolicy
      hyperparams: {learning_rate: 3e-4, policy_kwargs: {lstm_hidden_size: 64}}

PortfolioDiscrete-v0:
  <<: *portfolio
  hyperparams:
    <<: *portfolio_hyperparams
    gamma: 0.95

PortfolioContinuous-v0: *portfolio
