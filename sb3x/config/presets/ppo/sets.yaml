TSP-v0: &tours
  n_envs: 128
  n_timesteps: 1_500_000
  policy: SetPolicy
  normalize: true
  eval_episodes: 256
  model_choice: late
  hyperparams: &hyperparams
    learning_rate: lin_5e-3
    n_steps: 19
    batch_size: 304
    n_epochs: 2
    gamma: 1.0
    gae_lambda: 0.8
    ent_coef: 0.04
  algos:
    ppg:
      hyperparams: {n_policy_iterations: 8, n_aux_epochs: 1}
    recurrent_ppo:
      hyperparams: {policy_kwargs: {lstm_hidden_size: 64}}

JobShop-v0:
  <<: *tours
  n_timesteps: 3_000_000
  eval_every: 500_000
  hyperparams:
    <<: *hyperparams
    learning_rate: lin_3e-3
    n_steps: 32
    batch_size: 512
    gamma: 0.98
    gae_lambda: 0.92
    ent_coef: 0.03
