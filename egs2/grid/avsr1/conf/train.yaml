# AV-HuBERT's classes at a size for 2 cores.
view_conf: {crop: 96, margin: 4, scale: 0.364, colour: false}  # the 88 px window, as 32 px
frontend_conf: {size: small}
encoder_conf: {size: small}
decoder: transformer
decoder_conf: {attention_heads: 4, linear_units: 256, num_blocks: 1, positional_dropout_rate: 0.0, dropout_rate: 0.0}

model_conf:
  ctc_weight: 0.6
  lsm_weight: 0.1
  frontend_ctc_weight: 0.4  # beside clean audio, the lips learn little without a loss of their own
  modality_dropout: {audio: 0.3, video: 0.25}
  normalisation: {subtract_mean_picture: true, deviation: 0.05, differences: 3}
  augmentation: {rotation_degrees: 5, flip_share: 0.5, zoom: 0.07, stretch: 0.07, erase: 0.3, contrast: 0.3, gamma: 0.3}
# One speaker's babble is unlike anybody else's, so it is played at other pitches.
noise_conf: {share: 0.25, snr_db: [-10, -5, 0, 5, 10], speeds: [0.8, 1.5]}
# The paper's replaced spans, at every length that is tested. The second adds other kinds, and damage to both streams.
distortion_conf:
  - {eta: 70, mu: [20, 90]}
  - {eta: 12, mu: [20, 60], audio_kinds: [replace, drop, shift], video_kinds: [replace, blur, occlusion, noise, drop]}

effective_batch_bins: 800  # frames in an update
batch_bins: 800  # and at a time
optim: muon
optim_conf: {lr: 0.00004, weight_decay: 0.2}  # lr is the rate once the schedule's points run out
scheduler: piecewiselinearwarmuplr
valid_draws: 3
best_model_criterion: [[valid, loss_recognition, min]]
keep_nbest_models: 2
num_workers: 0
max_cache_size: 1GB
log_interval: 100

phases:
  pretrain:
    distortion_conf: {}
    valid_draws: 1
    # On whole sentences the model learns to guess each word from its position.
    curriculum_conf:
      phases:
        - {until_epoch: 1, words: [1, 2]}
        - {until_epoch: 3, words: [2, 4], whole_share: 0.05}
        - {until_epoch: 5, words: [2, 5], whole_share: 0.2}
    num_iters_per_epoch: 300
    max_epoch: 5
    scheduler_conf: {warmup_steps_list: [0, 150, 1500], warmup_lr_list: [0.0, 0.008, 0.00004]}
  adapt:
    curriculum_conf: {phases: [{until_epoch: 100, words: [2, 5], whole_share: 0.6}]}
    num_iters_per_epoch: 500
    max_epoch: 9
    scheduler_conf: {warmup_steps_list: [0, 100, 4500], warmup_lr_list: [0.0, 0.005, 0.00004]}
  pcd:
    model_conf:
      modality_dropout: {audio: 0.1, video: 0.1}
      prompts: {clusters: 3, rank: 2, estimator_width: 16, estimator_cues: [fine_cuts, words], gate_cost: 0.002}
    effective_batch_bins: 500
    valid_draws: 2
    num_iters_per_epoch: 1000
    max_epoch: 2
    keep_nbest_models: 1
    optim_conf: {weight_decay: 0.05}
    scheduler_conf: {warmup_steps_list: [0, 30, 2000], warmup_lr_list: [0.0, 0.01, 0.00004]}
