# Whisper-Flamingo's schedules for large-v2, since the Chinese-LiPS paper gives none. They need a GPU, and this config
# has not been trained. A phase makes max_epoch * num_iters_per_epoch updates: keep its schedule that long.
optim: adamw
optim_conf: {lr: 1.0e-8, weight_decay: 0.01, eps: 1.0e-8}  # lr is the rate once the schedule's points run out
scheduler: piecewiselinearwarmuplr
use_amp: true
best_model_criterion: [[valid, acc, max]]
keep_nbest_models: 1
num_workers: 4
batch_bins: 3000  # frames of 40 ms on one GPU at a time: four clips, since each is padded to 30 s

phases:
  audio:
    effective_batch_bins: 2250  # frames in an update, over all GPUs, before that padding
    num_iters_per_epoch: 3000
    max_epoch: 30
    scheduler_conf: {warmup_steps_list: [0, 1000, 90000], warmup_lr_list: [0.0, 5.0e-6, 1.0e-8]}
  # On the untuned Whisper, as in the paper. 'after: audio' would start from the fine-tuned one.
  lips:
    noise_conf: {share: 0.5, snr_db: [0], kinds: [babble]}  # in clean sound, Whisper leaves the lips little to learn
    effective_batch_bins: 6000
    num_iters_per_epoch: 1000
    max_epoch: 20
    scheduler_conf: {warmup_steps_list: [0, 5000, 20000], warmup_lr_list: [0.0, 1.0e-4, 1.0e-8]}
  # It has the settings of lips, but for those given here. The video encoder is trained already, so it learns slowly.
  dual_lips:
    video_encoder_lr_factor: 0.1
  slides:
    effective_batch_bins: 1500
    num_iters_per_epoch: 1000
    max_epoch: 5
    best_model_criterion: [[valid, loss, min]]
    scheduler_conf: {warmup_steps_list: [0, 200, 5000], warmup_lr_list: [0.0, 1.0e-3, 1.0e-8]}
