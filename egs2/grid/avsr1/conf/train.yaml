view_conf: {crop: 96, margin: 4, scale: 0.364, colour: false}
frontend_conf: {size: small}
encoder_conf: {size: small}
decoder: transformer
decoder_conf: {attention_heads: 4, linear_units: 256, num_blocks: 1, positional_dropout_rate: 0.0, dropout_rate: 0.0}

model_conf:
  ctc_weight: 0.6
  lsm_weight: 0.1
  frontend_ctc_weight: 0.4
  modality_dropout: {audio: 0.3, video: 0.25}
  normalisation: {subtract_mean_picture: true, deviation: 0.05, differences: 3}
  augmentation: {rotation_degrees: 5, flip_share: 0.5, zoom: 0.05, contrast: 0.15}
noise_conf: {share: 0.25, snr_db: [-5, 0, 5, 10]}

batch_bins: 400  # frames
num_iters_per_epoch: 500
optim: adamw
optim_conf: {lr: 0.00002, weight_decay: 0.05, fused: true}  # lr is the rate once the schedule's points run out
scheduler: piecewiselinearwarmuplr
best_model_criterion: [[valid, loss_recognition, min]]
keep_nbest_models: 2
num_workers: 0
max_cache_size: 1GB
log_interval: 100

phases:
  pretrain:
    curriculum_conf:
      phases:
        - {until_epoch: 1, words: [1, 1]}
        - {until_epoch: 2, words: [1, 3]}
        - {until_epoch: 6, words: [2, 4], whole_share: 0.05}
    max_epoch: 6
    optim_conf: {lr: 0.001}
    scheduler_conf: {warmup_steps_list: [0, 300, 3000], warmup_lr_list: [0.0, 0.003, 0.001]}
  adapt:
    distortion_conf: {eta: 70, mu: [20, 90]}
    curriculum_conf: {phases: [{until_epoch: 100, words: [2, 5], whole_share: 0.5}]}
    valid_draws: 3
    max_epoch: 12
    scheduler_conf: {warmup_steps_list: [0, 100, 6000], warmup_lr_list: [0.0, 0.0015, 0.00002]}
  pcd:
    distortion_conf: {eta: 70, mu: [20, 90]}
    valid_draws: 3
    model_conf:
      modality_dropout: {audio: 0.1, video: 0.1}
      prompts: {clusters: 3, rank: 2, estimator_width: 16}
    max_epoch: 4
    scheduler_conf: {warmup_steps_list: [0, 100, 2000], warmup_lr_list: [0.0, 0.01, 0.00002]}
