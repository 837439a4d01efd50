default: &default
  n_timesteps: 1_000
  # One evaluation, at the end. The best of several would flatter it.
  eval_every: 1_000_000_000

# Its own observations hold text, which no VecEnv can batch.
MiniGrid-*:
  <<: *default
  wrappers: [minigrid.wrappers:FlatObsWrapper]

# The same frame skip and starts as the learners have.
"*NoFrameskip-v4": &atari
  <<: *default
  wrappers: [sb3x.wrappers:AtariFrames]
ALE/*:
  <<: *atari
  env_kwargs: {frameskip: 1}
