# For every algorithm, under its own preset.
Portfolio*-v0:
  # Limits that hold, and orders that a broker can fill as the back-test does.
  env_kwargs: {enforce_caps: true, share_orders: true}
Game/*:
  self_play: {}
  eval_episodes: 200
  model_choice: late
