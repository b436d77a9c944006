# whisper-tiny on 3 s clips, on one core.
pad_to_30s: false
model_conf: {cpu_bfloat16: true}
# One speaker's babble is unlike anybody else's, so it is played at other pitches.
noise_conf: {share: 0.7, snr_db: [-5, 0, 0, 5], speeds: [0.8, 1.5]}

optim: adamw
optim_conf: {lr: 0.000001, weight_decay: 0.01, fused: true}  # lr is the rate once the schedule's points run out
scheduler: piecewiselinearwarmuplr
grad_clip: 1
keep_nbest_models: 1
num_workers: 0
max_cache_size: 1GB
valid_max_cache_size: 100MB
batch_bins: 1500  # frames at a time
valid_batch_bins: 1500
log_interval: 25

phases:
  # Whisper has heard nothing but 30 s windows, so it must get used to short ones before it can be frozen.
  audio:
    freeze_param: [parts.whisper.decoder.token_embedding]  # half of the weights, for 51 words
    effective_batch_bins: 600  # frames in an update
    num_iters_per_epoch: 100
    max_epoch: 2
    scheduler_conf: {warmup_steps_list: [0, 10, 200], warmup_lr_list: [0.0, 0.0001, 0.000001]}
  lips:
    after: audio
    model_conf: {modality_dropout: {audio: 0.2}}
    noise_conf: {share: 0.6, snr_db: [-10, -5, 0, 0]}
    # The video encoder has learnt the training clips, so it misreads none unless a piece of another is put in.
    distortion_conf: {eta: 50, mu: [5, 30], streams: video}
    noise_draws: 3
    gate_lr_factor: 20
    effective_batch_bins: 1200
    num_iters_per_epoch: 100
    max_epoch: 2
    scheduler_conf: {warmup_steps_list: [0, 10, 200], warmup_lr_list: [0.0, 0.0005, 0.000001]}
