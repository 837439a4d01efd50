default:
  n_envs: 16
  n_timesteps: 1_000_000
