# Whisper's classes at a size that learns the corpus's eight words from nothing, in seconds.
pad_to_30s: false
prompt_share: 0.5  # a model that never saw a prompt cannot take one
terms_conf: {rare_share: 1.0, distractors: 3}  # the made-up slides of training may show any word
noise_conf: {share: 0.5, snr_db: [-5, 0, 5]}
effective_batch_bins: 150  # frames in an update
batch_bins: 150  # and at a time
num_iters_per_epoch: 120
max_epoch: 1
optim: adamw
optim_conf: {lr: 0.0002, weight_decay: 0.01}  # lr is the rate once the schedule's points run out
scheduler: piecewiselinearwarmuplr
scheduler_conf: {warmup_steps_list: [0, 10, 120], warmup_lr_list: [0.0, 0.003, 0.0002]}
keep_nbest_models: 1
num_workers: 0
max_cache_size: 1GB
use_matplotlib: false

phases:
  audio:
    max_epoch: 3
    scheduler_conf: {warmup_steps_list: [0, 30, 360], warmup_lr_list: [0.0, 0.003, 0.0002]}
  lips:
    after: audio
    gate_lr_factor: 10
  dual_lips:
    video_encoder_lr_factor: 0.1
  slides:
    after: audio
    prompt_share: 0
    num_iters_per_epoch: 30
