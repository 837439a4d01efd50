# PPO's values are RL Baselines3 Zoo's, from earlier versions of these envs. The first entry is
# SB3's defaults, with normalisation.
Ant-v*: &mujoco
  n_timesteps: 1_000_000
  normalize: true
  hyperparams:
    n_steps: 2048
    n_epochs: 10
HumanoidStandup-v*: *mujoco
InvertedDoublePendulum-v*: *mujoco
InvertedPendulum-v*: *mujoco
Pusher-v*: *mujoco
Reacher-v*: *mujoco

HalfCheetah-v*:
  <<: *mujoco
  hyperparams:
    learning_rate: 2.0633e-5
    n_steps: 512
    n_epochs: 20
    gamma: 0.98
    gae_lambda: 0.92
    clip_range: 0.1
    ent_coef: 0.000401762
    vf_coef: 0.58096
    max_grad_norm: 0.8
  # MaskablePPO has no log_std_init.
  algos: &wide_nets
    ppo: &wide
      hyperparams:
        policy_kwargs: {net_arch: [256, 256], activation_fn: ReLU, log_std_init: -2, ortho_init: false}
    ppg: *wide
    recurrent_ppo: *wide

Hopper-v*:
  <<: *mujoco
  hyperparams:
    learning_rate: 9.80828e-5
    n_steps: 512
    batch_size: 32
    n_epochs: 5
    gamma: 0.999
    gae_lambda: 0.99
    ent_coef: 0.00229519
    vf_coef: 0.835671
    max_grad_norm: 0.7
  algos: *wide_nets

Humanoid-v*:
  <<: *mujoco
  n_timesteps: 10_000_000
  hyperparams:
    learning_rate: 3.56987e-5
    n_steps: 512
    batch_size: 256
    n_epochs: 5
    gamma: 0.95
    gae_lambda: 0.9
    clip_range: 0.3
    ent_coef: 0.00238306
    vf_coef: 0.431892
    max_grad_norm: 2
  algos: *wide_nets

Swimmer-v*:
  <<: *mujoco
  n_envs: 4
  hyperparams:
    learning_rate: 6e-4
    n_steps: 1024
    batch_size: 256
    n_epochs: 10
    gamma: 0.9999
    gae_lambda: 0.98

Walker2d-v*:
  <<: *mujoco
  hyperparams:
    learning_rate: 5.05041e-5
    n_steps: 512
    batch_size: 32
    n_epochs: 20
    clip_range: 0.1
    ent_coef: 0.000585045
    vf_coef: 0.871923
    max_grad_norm: 1
