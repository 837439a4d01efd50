MPE*:
  n_envs: 128
  n_timesteps: 1_200_000
  eval_episodes: 128
  hyperparams:
    learning_rate: 2e-3
    final_lr_fraction: 0.1
    gamma: 0.9
    n_steps: 5
    policy_kwargs: {ortho_init: true}
