default:
  n_envs: 4
