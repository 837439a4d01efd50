TSP-v0: &tours
  n_envs: 128
  n_timesteps: 1_000_000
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
  n_envs: 256
  n_timesteps: 3_000_000
  eval_every: 500_000
  hyperparams:
    <<: *hyperparams
    n_steps: 32
    batch_size: 1024
    n_epochs: 1
    gamma: 0.99
    gae_lambda: 0.97
    ent_coef: 0.1 # Most steps have one legal job, and add nothing to the mean entropy.
