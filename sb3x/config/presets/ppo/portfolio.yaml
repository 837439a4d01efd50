Portfolio-v0: &portfolio
  n_envs: 64
  n_timesteps: 1_000_000
  policy: TiltPolicy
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
  policies:
    TiltPolicy:
      env_kwargs: {objective: active_return, reward_parts: true}
      n_envs: 256
      model_choice: late
      hyperparams:
        part_credit: true
        learning_rate: lin_0.08_to_0.001
        # One step for each rollout. In more, clipping would undo most of so weak a signal.
        batch_size: 8192
        n_epochs: 1
        gamma: 0.97
        gae_lambda: 0.95
        ent_coef: 0.0
  algos:
    ppg: {policy: PerAssetPolicy}
    recurrent_ppo:
      policy: MlpPolicy
      hyperparams: {learning_rate: 3e-4, policy_kwargs: {lstm_hidden_size: 64}}

PortfolioDiscrete-v0:
  <<: *portfolio
  hyperparams:
    <<: *portfolio_hyperparams
    gamma: 0.95

PortfolioContinuous-v0: *portfolio
