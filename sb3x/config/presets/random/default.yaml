default:
  n_timesteps: 1_000
  # One evaluation, at the end. The best of several would flatter it.
  eval_every: 1_000_000_000
