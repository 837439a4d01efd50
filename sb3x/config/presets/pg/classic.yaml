default:
  n_envs: 8
  normalize: true
