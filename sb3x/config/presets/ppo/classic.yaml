default:
  n_envs: 8
  n_timesteps: 300_000
  normalize: true
  hyperparams:
    n_steps: 256
    batch_size: 128
    n_epochs: 10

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
