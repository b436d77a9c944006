# AV-HuBERT's classes at a size that trains in seconds.
view_conf: {crop: 96, margin: 4, scale: 0.18, colour: false}  # 16 px
frontend_conf: {size: small, stem_channels: 8, stem_kernel: [3, 5, 5], stem_stride: 2, channels: [16], projection: 48,
                temporal_blocks: 1}
encoder_conf: {size: small, output_size: 48, num_blocks: 1, linear_units: 96, attention_heads: 2, position_kernel: 8}
decoder: transformer
decoder_conf: {attention_heads: 2, linear_units: 64, num_blocks: 1, dropout_rate: 0.0, positional_dropout_rate: 0.0}

model_conf:
  ctc_weight: 0.6
  lsm_weight: 0.1
  frontend_ctc_weight: 0.25
  modality_dropout: {audio: 0.3, video: 0.3}
  normalisation: {subtract_mean_picture: true, deviation: 0.05}
  augmentation: {flip_share: 0.5}
noise_conf: {share: 0.25, snr_db: [0, 5, 10]}

effective_batch_bins: 250  # frames in an update
batch_bins: 250  # and at a time
num_iters_per_epoch: 80
optim: adamw
optim_conf: {lr: 0.0002, weight_decay: 0.01}  # lr is the rate once the schedule's points run out
scheduler: piecewiselinearwarmuplr
keep_nbest_models: 2
num_workers: 0
max_cache_size: 1GB

phases:
  pretrain:
    curriculum_conf:
      phases:
        - {until_epoch: 1, words: [1, 1]}
        - {until_epoch: 3, words: [1, 3], whole_share: 0.3}
    max_epoch: 3
    scheduler_conf: {warmup_steps_list: [0, 30, 240], warmup_lr_list: [0.0, 0.006, 0.003]}
  adapt:
    distortion_conf: {eta: 70, mu: 60}
    max_epoch: 2
    scheduler_conf: {warmup_steps_list: [0, 10, 160], warmup_lr_list: [0.0, 0.003, 0.0002]}
  pcd:
    distortion_conf: {eta: 70, mu: 60}
    model_conf:
      prompts: {clusters: 2, rank: 2, estimator_width: 4, estimator_cues: [fine_cuts, words], gate_cost: 0.002}
    num_iters_per_epoch: 30
    max_epoch: 2
    scheduler_conf: {warmup_steps_list: [0, 10, 60], warmup_lr_list: [0.0, 0.01, 0.0002]}
