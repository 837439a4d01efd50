# One step holds dozens of agents, so few steps and small batches go a long way.
MAgent2/*:
  n_envs: 2
  n_timesteps: 10_000
  eval_episodes: 2
  hyperparams:
    learning_rate: 1e-3
    gamma: 0.9
    buffer_size: 5000
    batch_size: 16
    tau: 0.02
    exploration_fraction: 0.5
  algos:
    mfq: {hyperparams: {temperature: 0.01}}
