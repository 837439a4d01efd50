# Rewards are rare. Normalised advantages would blow up the critic's noise until the first one.
rware-*:
  n_envs: 64
  n_timesteps: 5_000_000
  eval_episodes: 64
  eval_every: 250_000
  normalize: {norm_obs: true, norm_reward: false}
  hyperparams:
    learning_rate: 1e-3
    gae_lambda: 0.9
    batch_size: 1024
    n_epochs: 3
    ent_coef: 0.001
    normalize_advantage: false
    normalize_value: false
    policy_kwargs: {ortho_init: true}
