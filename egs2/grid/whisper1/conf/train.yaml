# whisper-tiny on 3 s clips, on one core.
pad_to_30s: false
model_conf: {cpu_bfloat16: true}
# One speaker's babble is unlike anybody else's, so it is played at other pitches.
noise_conf: {share: 0.7, snr_db: [-5, 0, 0, 5], speeds: [0.8, 1.5]}

optim: adamw
optim_conf: {lr: 0.000001, weight_decay: 0.01}  # lr is the rate once the schedule's points run out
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
    optim_conf: {fused: true}
    freeze_param: [parts.whisper.decoder.token_embedding]  # half of the weights, for 51 words
    effective_batch_bins: 600  # frames in an update
    num_iters_per_epoch: 100
    max_epoch: 2
    scheduler_conf: {warmup_steps_list: [0, 10, 200], warmup_lr_list: [0.0, 0.0001, 0.000001]}
  # dual_lips and blank_video are trained with all of this too.
  lips:
    after: audio
    model_conf:
      modality_dropout: {audio: 0.15}
      # The video encoder has learnt the training clips, so it misreads none unless they are augmented or distorted.
      video_augmentation:
        {rotation_degrees: 5, flip_share: 0.5, shift: 0.05, zoom: 0.07, stretch: 0.07, erase: 0.5,
         brightness: 0.05, contrast: 0.3, gamma: 0.4, shading: 0.3,
         time_jitter_frames: 1, time_masks_per_second: 0.5, time_mask_frames: 2}
    distortion_conf: {eta: 20, mu: [5, 30], streams: video}
    noise_conf: {share: 0.9, snr_db: [-10, -5, 0, 0, 5]}
    optim: muon
    # The gates of these layers hardly open, and they would be most of Muon's work.
    freeze_param: [parts.whisper.decoder.blocks.0.gated.lips.ff, parts.whisper.decoder.blocks.1.gated.lips.ff,
                   parts.whisper.decoder.blocks.2.gated.lips.ff, parts.whisper.decoder.blocks.3.gated.lips.ff]
    gate_lr_factor: 4
    effective_batch_bins: 900
    num_iters_per_epoch: 120
    max_epoch: 2
    scheduler_conf: {warmup_steps_list: [0, 10, 240], warmup_lr_list: [0.0, 0.007, 0.000001]}
  dual_lips:
    video_encoder_lr_factor: 0.1
