# Written from the constructors by scripts/list_arguments.py. Edit those, not this.
maskable_ppo:
  own: {learning_rate: [float function, 0.0003], n_steps: [int, 2048], batch_size: [int None, 64],
    n_epochs: [int, 10], gamma: [float, 0.99], gae_lambda: [float, 0.95],
    clip_range: [float function, 0.2], clip_range_vf: [float function None, null],
    normalize_advantage: [bool, true], ent_coef: [float, 0.0], vf_coef: [float, 0.5],
    max_grad_norm: [float, 0.5], rollout_buffer_class: [class None, null],
    rollout_buffer_kwargs: [dict None, null], target_kl: [float None, null],
    stats_window_size: [int, 100], policy_kwargs: [dict None, null], part_credit: [bool, false],
    curiosity: [float, 0.0], bfloat16: [bool =auto, false], cuda_graph: [bool, false]}
  policy: {net_arch: list dict None, activation_fn: class, ortho_init: bool,
    features_extractor_class: class, features_extractor_kwargs: dict None,
    share_features_extractor: bool, normalize_images: bool, optimizer_class: class,
    optimizer_kwargs: dict None, encoder: =pooled =attention, n_heads: int, sets: object str None,
    present: object str int None, edges: object str bool None, points_at: object str bool None,
    per_row: int None, sparsity: float, lot_size: float None, n_decisions: int, margin: dict None}
ppo:
  like: maskable_ppo
  own: {batch_size: [int, 64], use_sde: [bool, false], sde_sample_freq: [int, -1]}
  policy: {log_std_init: float, full_std: bool, use_expln: bool, squash_output: bool}
recurrent_ppo:
  own: {learning_rate: [float function, 0.0003], n_steps: [int, 128], batch_size: [int None, 128],
    n_epochs: [int, 10], gamma: [float, 0.99], gae_lambda: [float, 0.95],
    clip_range: [float function, 0.2], clip_range_vf: [float function None, null],
    normalize_advantage: [bool, true], ent_coef: [float, 0.0], vf_coef: [float, 0.5],
    max_grad_norm: [float, 0.5], use_sde: [bool, false], sde_sample_freq: [int, -1],
    target_kl: [float None, null], stats_window_size: [int, 100], policy_kwargs: [dict None, null],
    part_credit: [bool, false], curiosity: [float, 0.0], bfloat16: [bool =auto, false]}
  policy: {net_arch: list dict None, activation_fn: class, ortho_init: bool, log_std_init: float,
    full_std: bool, use_expln: bool, squash_output: bool, features_extractor_class: class,
    features_extractor_kwargs: dict None, share_features_extractor: bool, normalize_images: bool,
    optimizer_class: class, optimizer_kwargs: dict None, lstm_hidden_size: int, n_lstm_layers: int,
    shared_lstm: bool, enable_critic_lstm: bool, lstm_kwargs: dict None, rnn_type: =lstm =gru,
    memory_span: int None, encoder: =pooled =attention, n_heads: int, sets: object str None,
    present: object str int None, edges: object str bool None, points_at: object str bool None,
    per_row: int None}
ppg:
  like: ppo
  own: {learning_rate: [float function, 0.0005], n_steps: [int, 256], n_epochs: [int, 1],
    n_policy_iterations: [int, 32], n_aux_epochs: [int, 6], aux_batch_size: [int None, null],
    beta_clone: [float, 1.0]}
a2c:
  own: {learning_rate: [float function, 0.0007], n_steps: [int, 5], gamma: [float, 0.99],
    gae_lambda: [float, 1.0], ent_coef: [float, 0.0], vf_coef: [float, 0.5],
    max_grad_norm: [float, 0.5], rms_prop_eps: [float, 1.0e-05], use_rms_prop: [bool, true],
    use_sde: [bool, false], sde_sample_freq: [int, -1], rollout_buffer_class: [class None, null],
    rollout_buffer_kwargs: [dict None, null], normalize_advantage: [bool, false],
    stats_window_size: [int, 100], policy_kwargs: [dict None, null], part_credit: [bool, false],
    curiosity: [float, 0.0], bfloat16: [bool =auto, false], n_epochs: [int, 1],
    batch_size: [int None, null], cuda_graph: [bool, false]}
  policy: {net_arch: list dict None, activation_fn: class, ortho_init: bool, log_std_init: float,
    full_std: bool, use_expln: bool, squash_output: bool, features_extractor_class: class,
    features_extractor_kwargs: dict None, share_features_extractor: bool, normalize_images: bool,
    optimizer_class: class, optimizer_kwargs: dict None, encoder: =pooled =attention, n_heads: int,
    sets: object str None, present: object str int None, edges: object str bool None,
    points_at: object str bool None, per_row: int None, sparsity: float, lot_size: float None,
    n_decisions: int, margin: dict None}
pg:
  own: {learning_rate: [float function, 0.003], n_steps: [int, 256], gamma: [float, 0.99],
    ent_coef: [float, 0.0], max_grad_norm: [float, 0.5], normalize_advantage: [bool, true],
    use_sde: [bool, false], sde_sample_freq: [int, -1], stats_window_size: [int, 100],
    policy_kwargs: [dict None, null], n_epochs: [int, 1], part_credit: [bool, false],
    curiosity: [float, 0.0], bfloat16: [bool =auto, false]}
  policy: {net_arch: list dict None, activation_fn: class, ortho_init: bool, log_std_init: float,
    full_std: bool, use_expln: bool, squash_output: bool, features_extractor_class: class,
    features_extractor_kwargs: dict None, share_features_extractor: bool, normalize_images: bool,
    optimizer_class: class, optimizer_kwargs: dict None, encoder: =pooled =attention, n_heads: int,
    sets: object str None, present: object str int None, edges: object str bool None,
    points_at: object str bool None, per_row: int None}
dqn:
  own: {learning_rate: [float function, 0.0001], buffer_size: [int, 1000000],
    learning_starts: [int, 100], batch_size: [int, 32], tau: [float, 1.0], gamma: [float, 0.99],
    train_freq: [int tuple, 4], gradient_steps: [int, 1], replay_buffer_class: [class None, null],
    replay_buffer_kwargs: [dict None, null], n_steps: [int, 1],
    target_update_interval: [int, 10000], exploration_fraction: [float, 0.1],
    exploration_initial_eps: [float, 1.0], exploration_final_eps: [float, 0.05],
    max_grad_norm: [float None, 10], stats_window_size: [int, 100],
    policy_kwargs: [dict None, null], double: [bool, false], dueling: [bool, false],
    noisy: [bool, false], noisy_std: [float, 0.5], prioritized: [bool, false],
    priority_alpha: [float, 0.6], priority_beta: [float, 0.4],
    head: [=scalar =categorical =quantile, scalar], n_atoms: [int, 51], v_min: [float, -10.0],
    v_max: [float, 10.0], n_quantiles: [int, 200], layer_norm: [bool, false],
    munchausen: [float, 0.0], munchausen_temperature: [float, 0.03], bfloat16: [bool =auto, false],
    overlap: [bool, false], cuda_graph: [bool, false]}
  policy: {net_arch: list None, activation_fn: class, features_extractor_class: class,
    features_extractor_kwargs: dict None, normalize_images: bool, optimizer_class: class,
    optimizer_kwargs: dict None, encoder: =pooled =attention, n_heads: int, sets: object str None,
    present: object str int None, edges: object str bool None, points_at: object str bool None,
    per_row: int None}
double_dqn:
  like: dqn
  own: {double: [bool, true]}
dueling_dqn:
  like: double_dqn
  own: {dueling: [bool, true]}
noisy_dqn:
  like: dqn
  own: {exploration_initial_eps: [float, 0.0], exploration_final_eps: [float, 0.0],
    noisy: [bool, true]}
prioritized_dqn:
  like: double_dqn
  own: {prioritized: [bool, true]}
c51:
  like: dqn
  own: {head: [=scalar =categorical =quantile, categorical]}
qrdqn:
  like: dqn
  own: {max_grad_norm: [float None, null], head: [=scalar =categorical =quantile, quantile]}
rainbow:
  like: noisy_dqn
  own: {n_steps: [int, 3], double: [bool, true], dueling: [bool, true], prioritized: [bool, true],
    priority_alpha: [float, 0.5], head: [=scalar =categorical =quantile, categorical]}
pqn:
  own: {learning_rate: [float function, 0.0005], n_steps: [int, 32], batch_size: [int, 128],
    n_epochs: [int, 4], gamma: [float, 0.99], td_lambda: [float, 0.65],
    exploration_fraction: [float, 0.1], exploration_initial_eps: [float, 1.0],
    exploration_final_eps: [float, 0.05], max_grad_norm: [float None, 10], layer_norm: [bool, true],
    stats_window_size: [int, 100], policy_kwargs: [dict None, null], bfloat16: [bool =auto, false]}
  policy: {net_arch: list None, activation_fn: class, features_extractor_class: class,
    features_extractor_kwargs: dict None, normalize_images: bool, optimizer_class: class,
    optimizer_kwargs: dict None}
sac:
  own: {learning_rate: [float function, 0.0003], buffer_size: [int, 1000000],
    learning_starts: [int, 100], batch_size: [int, 256], tau: [float, 0.005], gamma: [float, 0.99],
    train_freq: [int tuple, 1], gradient_steps: [int, 1], action_noise: [object None, null],
    replay_buffer_class: [class None, null], replay_buffer_kwargs: [dict None, null],
    n_steps: [int, 1], ent_coef: [str float, auto], target_update_interval: [int, 1],
    target_entropy: [str float, auto], use_sde: [bool, false], sde_sample_freq: [int, -1],
    use_sde_at_warmup: [bool, false], stats_window_size: [int, 100],
    policy_kwargs: [dict None, null], actor_learning_rate: [float function None, null],
    critic_learning_rate: [float function None, null], layer_norm: [bool, false],
    bfloat16: [bool =auto, false], overlap: [bool, false], cuda_graph: [bool, false],
    noise_std: [float function None, null], noise_std_final: [float None, null],
    noise_fraction: [float, 1.0], noise_type: [=normal =ornstein-uhlenbeck, normal]}
  policy: {net_arch: list dict None, activation_fn: class, log_std_init: float, use_expln: bool,
    clip_mean: float, features_extractor_class: class, features_extractor_kwargs: dict None,
    normalize_images: bool, optimizer_class: class, optimizer_kwargs: dict None, n_critics: int,
    share_features_extractor: bool}
discrete_sac:
  own: {learning_rate: [float function, 0.0003], buffer_size: [int, 1000000],
    learning_starts: [int, 100], batch_size: [int, 256], tau: [float, 0.005], gamma: [float, 0.99],
    train_freq: [int tuple, 1], gradient_steps: [int, 1], replay_buffer_class: [class None, null],
    replay_buffer_kwargs: [dict None, null], n_steps: [int, 1], ent_coef: [str float, auto],
    target_update_interval: [int, 1], target_entropy: [str float, auto],
    stats_window_size: [int, 100], policy_kwargs: [dict None, null],
    actor_learning_rate: [float function None, null],
    critic_learning_rate: [float function None, null], layer_norm: [bool, false],
    bfloat16: [bool =auto, false], overlap: [bool, false], cuda_graph: [bool, false],
    target_entropy_ratio: [float, 0.5]}
  policy: {net_arch: list dict None, activation_fn: class, features_extractor_class: class,
    features_extractor_kwargs: dict None, normalize_images: bool, optimizer_class: class,
    optimizer_kwargs: dict None, n_critics: int, share_features_extractor: bool}
td3:
  own: {learning_rate: [float function, 0.001], buffer_size: [int, 1000000],
    learning_starts: [int, 100], batch_size: [int, 256], tau: [float, 0.005], gamma: [float, 0.99],
    train_freq: [int tuple, 1], gradient_steps: [int, 1], action_noise: [object None, null],
    replay_buffer_class: [class None, null], replay_buffer_kwargs: [dict None, null],
    n_steps: [int, 1], policy_delay: [int, 2], target_policy_noise: [float, 0.2],
    target_noise_clip: [float, 0.5], stats_window_size: [int, 100],
    policy_kwargs: [dict None, null], actor_learning_rate: [float function None, null],
    critic_learning_rate: [float function None, null], layer_norm: [bool, false],
    bfloat16: [bool =auto, false], overlap: [bool, false], cuda_graph: [bool, false],
    noise_std: [float function None, null], noise_std_final: [float None, null],
    noise_fraction: [float, 1.0], noise_type: [=normal =ornstein-uhlenbeck, normal]}
  policy: {net_arch: list dict None, activation_fn: class, features_extractor_class: class,
    features_extractor_kwargs: dict None, normalize_images: bool, optimizer_class: class,
    optimizer_kwargs: dict None, n_critics: int, share_features_extractor: bool}
ddpg:
  own: {learning_rate: [float function, 0.001], buffer_size: [int, 1000000],
    learning_starts: [int, 100], batch_size: [int, 256], tau: [float, 0.005], gamma: [float, 0.99],
    train_freq: [int tuple, 1], gradient_steps: [int, 1], action_noise: [object None, null],
    replay_buffer_class: [class None, null], replay_buffer_kwargs: [dict None, null],
    n_steps: [int, 1], policy_kwargs: [dict None, null],
    actor_learning_rate: [float function None, null],
    critic_learning_rate: [float function None, null], layer_norm: [bool, false],
    bfloat16: [bool =auto, false], overlap: [bool, false], cuda_graph: [bool, false],
    noise_std: [float function None, null], noise_std_final: [float None, null],
    noise_fraction: [float, 1.0], noise_type: [=normal =ornstein-uhlenbeck, normal],
    stats_window_size: [int, 100]}
  policy: {net_arch: list dict None, activation_fn: class, features_extractor_class: class,
    features_extractor_kwargs: dict None, normalize_images: bool, optimizer_class: class,
    optimizer_kwargs: dict None, n_critics: int, share_features_extractor: bool}
pdqn:
  own: {learning_rate: [float function, 0.001], buffer_size: [int, 1000000],
    learning_starts: [int, 100], batch_size: [int, 128], tau: [float, 0.02], gamma: [float, 0.99],
    train_freq: [int tuple, 1], gradient_steps: [int, 1], replay_buffer_class: [class None, null],
    replay_buffer_kwargs: [dict None, null], n_steps: [int, 1], exploration_fraction: [float, 0.2],
    exploration_initial_eps: [float, 1.0], exploration_final_eps: [float, 0.05],
    noise_std: [float function, 0.1], max_grad_norm: [float None, 10],
    actor_learning_rate: [float function None, null],
    critic_learning_rate: [float function None, null], stats_window_size: [int, 100],
    policy_kwargs: [dict None, null], cuda_graph: [bool, false]}
  policy: {net_arch: list dict None, n_critics: int, activation_fn: class,
    features_extractor_class: class, features_extractor_kwargs: dict None, normalize_images: bool,
    optimizer_class: class, optimizer_kwargs: dict None, share_features_extractor: bool}
mpdqn:
  like: pdqn
spdqn:
  like: pdqn
iql:
  own: {learning_rate: [float function, 0.0005], final_lr_fraction: [float, 1.0],
    gamma: [float, 0.99], max_grad_norm: [float None, 10.0], recurrent: [bool, false],
    share_parameters: [bool, true], cuda_graph: [bool, false], stats_window_size: [int, 100],
    policy_kwargs: [dict None, null], buffer_size: [int, 100000], learning_starts: [int, 100],
    batch_size: [int None, null], sequence_length: [int, 200], train_freq: [int tuple, 1],
    gradient_steps: [int, 1], tau: [float, 0.01], target_update_interval: [int, 1],
    exploration_fraction: [float, 0.1], exploration_initial_eps: [float, 1.0],
    exploration_final_eps: [float, 0.05], double: [bool, true], td_lambda: [float, 0.0],
    team_reward: [bool, false]}
  policy: {net_arch: list dict None, gru_size: int, head_arch: list dict None, activation_fn: class,
    layer_norm: bool, ortho_init: bool, ortho_gain: float, agent_ids: bool, log_std_init: float,
    optimizer_class: class, optimizer_kwargs: dict None, share_view: bool}
vdn:
  own: {learning_rate: [float function, 0.0005], final_lr_fraction: [float, 1.0],
    gamma: [float, 0.99], max_grad_norm: [float None, 10.0], recurrent: [bool, false],
    share_parameters: [bool, true], cuda_graph: [bool, false], stats_window_size: [int, 100],
    policy_kwargs: [dict None, null], buffer_size: [int, 100000], learning_starts: [int, 100],
    batch_size: [int None, null], sequence_length: [int, 200], train_freq: [int tuple, 1],
    gradient_steps: [int, 1], tau: [float, 0.01], target_update_interval: [int, 1],
    exploration_fraction: [float, 0.1], exploration_initial_eps: [float, 1.0],
    exploration_final_eps: [float, 0.05], double: [bool, true], td_lambda: [float, 0.0]}
  policy: {net_arch: list dict None, gru_size: int, head_arch: list dict None, activation_fn: class,
    layer_norm: bool, ortho_init: bool, ortho_gain: float, agent_ids: bool, log_std_init: float,
    optimizer_class: class, optimizer_kwargs: dict None, share_view: bool}
qmix:
  like: vdn
  own: {mixer_size: [int, 32], hypernet_size: [int, 64], mixer_adds_sum: [bool, false]}
owqmix:
  like: qmix
  own: {alpha: [float, 0.1], central_mixer_size: [int, 256]}
qtran:
  like: vdn
  own: {joint_size: [int, 64], lambda_opt: [float, 1.0], lambda_nopt: [float, 1.0]}
dcg:
  like: vdn
  own: {graph: [=full =cycle =line =star =none, full], message_passes: [int, 8],
    normalize_messages: [bool, true], payoff_size: [int, 64], payoff_rank: [int None, null],
    state_bias_size: [int None, null]}
mfq:
  like: iql
  own: {temperature: [float, 0.1]}
iac:
  own: {learning_rate: [float function, 0.0005], final_lr_fraction: [float, 1.0],
    gamma: [float, 0.99], max_grad_norm: [float None, 10.0], recurrent: [bool, false],
    share_parameters: [bool, true], cuda_graph: [bool, false], stats_window_size: [int, 100],
    policy_kwargs: [dict None, null], critic_learning_rate: [float function None, null],
    n_steps: [int, 32], n_epochs: [int, 1], batch_size: [int None, null], gae_lambda: [float, 0.95],
    clip_range: [float function None, null], clip_range_vf: [float function None, null],
    huber_delta: [float None, null], normalize_advantage: [bool, true],
    normalize_value: [bool, true], ent_coef: [float, 0.01], vf_coef: [float, 0.5],
    team_reward: [bool, false]}
  policy: {net_arch: list dict None, gru_size: int, head_arch: list dict None, activation_fn: class,
    layer_norm: bool, ortho_init: bool, ortho_gain: float, agent_ids: bool, log_std_init: float,
    optimizer_class: class, optimizer_kwargs: dict None, share_view: bool}
coma:
  own: {learning_rate: [float function, 0.0005], final_lr_fraction: [float, 1.0],
    gamma: [float, 0.99], max_grad_norm: [float None, 10.0], recurrent: [bool, false],
    share_parameters: [bool, true], cuda_graph: [bool, false], stats_window_size: [int, 100],
    policy_kwargs: [dict None, null], critic_learning_rate: [float function None, null],
    n_steps: [int, 32], n_epochs: [int, 1], batch_size: [int None, null], gae_lambda: [float, 0.8],
    clip_range: [float function None, null], clip_range_vf: [float function None, null],
    huber_delta: [float None, null], normalize_advantage: [bool, false],
    normalize_value: [bool, true], ent_coef: [float, 0.01], vf_coef: [float, 0.5],
    n_critic_epochs: [int, 4], exploration_fraction: [float, 0.1],
    exploration_initial_eps: [float, 0.5], exploration_final_eps: [float, 0.02],
    critic_input: [=state =observations, state]}
  policy: {net_arch: list dict None, gru_size: int, head_arch: list dict None, activation_fn: class,
    layer_norm: bool, ortho_init: bool, ortho_gain: float, agent_ids: bool, log_std_init: float,
    optimizer_class: class, optimizer_kwargs: dict None, share_view: bool}
vdac:
  own: {learning_rate: [float function, 0.0005], final_lr_fraction: [float, 1.0],
    gamma: [float, 0.99], max_grad_norm: [float None, 10.0], recurrent: [bool, false],
    share_parameters: [bool, true], cuda_graph: [bool, false], stats_window_size: [int, 100],
    policy_kwargs: [dict None, null], critic_learning_rate: [float function None, null],
    n_steps: [int, 32], n_epochs: [int, 1], batch_size: [int None, null], gae_lambda: [float, 0.95],
    clip_range: [float function None, null], clip_range_vf: [float function None, null],
    huber_delta: [float None, null], normalize_advantage: [bool, true],
    normalize_value: [bool, true], ent_coef: [float, 0.01], vf_coef: [float, 0.5],
    mixer: [=sum =qmix, qmix], mixer_size: [int, 32], hypernet_size: [int, 64]}
  policy: {net_arch: list dict None, gru_size: int, head_arch: list dict None, activation_fn: class,
    layer_norm: bool, ortho_init: bool, ortho_gain: float, agent_ids: bool, log_std_init: float,
    optimizer_class: class, optimizer_kwargs: dict None, share_view: bool}
ippo:
  like: iac
  own: {n_epochs: [int, 5], clip_range: [float function None, 0.2]}
mappo:
  like: ippo
  own: {critic_input: [=state =observations, state]}
mfac:
  like: iac
  own: {gae_lambda: [float, 0.8], normalize_advantage: [bool, false], n_critic_epochs: [int, 4]}
iddpg:
  own: {learning_rate: [float function, 0.0005], final_lr_fraction: [float, 1.0],
    gamma: [float, 0.99], max_grad_norm: [float None, 10.0], recurrent: [bool, false],
    share_parameters: [bool, true], cuda_graph: [bool, false], stats_window_size: [int, 100],
    policy_kwargs: [dict None, null], buffer_size: [int, 100000], learning_starts: [int, 100],
    batch_size: [int None, null], sequence_length: [int, 200], train_freq: [int tuple, 1],
    gradient_steps: [int, 1], tau: [float, 0.01], target_update_interval: [int, 1],
    critic_learning_rate: [float function None, null], team_reward: [bool, false],
    noise_std: [float, 0.3], noise_std_final: [float None, null], action_penalty: [float, 0.001]}
  policy: {net_arch: list dict None, gru_size: int, head_arch: list dict None, activation_fn: class,
    layer_norm: bool, ortho_init: bool, ortho_gain: float, agent_ids: bool, log_std_init: float,
    optimizer_class: class, optimizer_kwargs: dict None, share_view: bool}
maddpg:
  like: iddpg
  own: {critic_input: [=state =observations, observations]}
matd3:
  like: maddpg
  own: {policy_delay: [int, 2], target_policy_noise: [float, 0.2], target_noise_clip: [float, 0.5]}
isac:
  own: {learning_rate: [float function, 0.0005], final_lr_fraction: [float, 1.0],
    gamma: [float, 0.99], max_grad_norm: [float None, 10.0], recurrent: [bool, false],
    share_parameters: [bool, true], cuda_graph: [bool, false], stats_window_size: [int, 100],
    policy_kwargs: [dict None, null], buffer_size: [int, 100000], learning_starts: [int, 100],
    batch_size: [int None, null], sequence_length: [int, 200], train_freq: [int tuple, 1],
    gradient_steps: [int, 1], tau: [float, 0.01], target_update_interval: [int, 1],
    critic_learning_rate: [float function None, null], team_reward: [bool, false],
    ent_coef: [float str, auto], target_entropy: [float =auto, auto]}
  policy: {net_arch: list dict None, gru_size: int, head_arch: list dict None, activation_fn: class,
    layer_norm: bool, ortho_init: bool, ortho_gain: float, agent_ids: bool, log_std_init: float,
    optimizer_class: class, optimizer_kwargs: dict None, share_view: bool}
masac:
  like: isac
  own: {critic_input: [=state =observations, observations]}
tqc:
  own: {learning_rate: [float function, 0.0003], buffer_size: [int, 1000000],
    learning_starts: [int, 100], batch_size: [int, 256], tau: [float, 0.005], gamma: [float, 0.99],
    train_freq: [int tuple, 1], gradient_steps: [int, 1], action_noise: [object None, null],
    replay_buffer_class: [class None, null], replay_buffer_kwargs: [dict None, null],
    n_steps: [int, 1], ent_coef: [str float, auto], target_update_interval: [int, 1],
    target_entropy: [str float, auto], top_quantiles_to_drop_per_net: [int, 2],
    use_sde: [bool, false], sde_sample_freq: [int, -1], use_sde_at_warmup: [bool, false],
    stats_window_size: [int, 100], policy_kwargs: [dict None, null]}
  policy: {net_arch: list dict None, activation_fn: class, log_std_init: float, use_expln: bool,
    clip_mean: float, features_extractor_class: class, features_extractor_kwargs: dict None,
    normalize_images: bool, optimizer_class: class, optimizer_kwargs: dict None, n_quantiles: int,
    n_critics: int, share_features_extractor: bool}
crossq:
  own: {learning_rate: [float function, 0.001], buffer_size: [int, 1000000],
    learning_starts: [int, 100], batch_size: [int, 256], gamma: [float, 0.99],
    train_freq: [int tuple, 1], gradient_steps: [int, 1], action_noise: [object None, null],
    replay_buffer_class: [class None, null], replay_buffer_kwargs: [dict None, null],
    n_steps: [int, 1], ent_coef: [str float, auto], target_entropy: [str float, auto],
    policy_delay: [int, 3], use_sde: [bool, false], sde_sample_freq: [int, -1],
    use_sde_at_warmup: [bool, false], stats_window_size: [int, 100],
    policy_kwargs: [dict None, null]}
  policy: {net_arch: list dict None, activation_fn: class, batch_norm: bool,
    batch_norm_momentum: float, batch_norm_eps: float, renorm_warmup_steps: int,
    log_std_init: float, use_expln: bool, clip_mean: float, features_extractor_class: class,
    features_extractor_kwargs: dict None, normalize_images: bool, optimizer_class: class,
    optimizer_kwargs: dict None, n_critics: int, share_features_extractor: bool}
trpo:
  own: {learning_rate: [float function, 0.001], n_steps: [int, 2048], batch_size: [int, 128],
    gamma: [float, 0.99], cg_max_steps: [int, 15], cg_damping: [float, 0.1],
    line_search_shrinking_factor: [float, 0.8], line_search_max_iter: [int, 10],
    n_critic_updates: [int, 10], gae_lambda: [float, 0.95], use_sde: [bool, false],
    sde_sample_freq: [int, -1], rollout_buffer_class: [class None, null],
    rollout_buffer_kwargs: [dict None, null], normalize_advantage: [bool, true],
    target_kl: [float, 0.01], sub_sampling_factor: [int, 1], stats_window_size: [int, 100],
    policy_kwargs: [dict None, null]}
  policy: {net_arch: list dict None, activation_fn: class, ortho_init: bool, log_std_init: float,
    full_std: bool, use_expln: bool, squash_output: bool, features_extractor_class: class,
    features_extractor_kwargs: dict None, share_features_extractor: bool, normalize_images: bool,
    optimizer_class: class, optimizer_kwargs: dict None}
ars:
  own: {n_delta: [int, 8], n_top: [int None, null], learning_rate: [float function, 0.02],
    delta_std: [float function, 0.05], zero_policy: [bool, true], alive_bonus_offset: [float, 0],
    n_eval_episodes: [int, 1], policy_kwargs: [dict None, null], stats_window_size: [int, 100]}
  policy: {net_arch: list None, activation_fn: class, with_bias: bool, squash_output: bool}
random:
  own: {stats_window_size: [int, 100]}
  policy: {}
