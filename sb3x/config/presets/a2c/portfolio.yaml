Portfolio*-v0:
  n_envs: 64
  n_timesteps: 1_000_000
  policy: PerAssetPolicy
  normalize: {norm_obs: false, norm_reward: true}
  # The validation split is one fixed episode.
  eval_episodes: 1
  hyperparams: {learning_rate: 3e-3, n_steps: 8, gamma: 0.9, gae_lambda: 0.9, ent_coef: 0.003}
