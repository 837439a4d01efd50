Game/*: &game
  n_envs: 64
  n_timesteps: 300_000
  eval_every: 30_000
  normalize: true
  hyperparams: &hyperparams
    learning_rate: lin_2e-3
    n_steps: 32
    batch_size: 256
    n_epochs: 3
    gamma: 1.0
    gae_lambda: 0.9
    ent_coef: 0.03
    policy_kwargs: {net_arch: [128, 128], activation_fn: ReLU}
