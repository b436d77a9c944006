# The slide encoder alone, on the untuned Whisper and one core. Whisper runs in the first epoch only.
model_conf: {cpu_bfloat16: true}
optim: adamw
optim_conf: {lr: 0.000001, weight_decay: 0.01}  # lr is the rate once the schedule's points run out
scheduler: piecewiselinearwarmuplr
best_model_criterion: [[valid, loss, min]]
keep_nbest_models: 1
num_workers: 0
log_interval: 35

phases:
  slides:
    effective_batch_bins: 1300  # frames of 40 ms in an update: two clips
    batch_bins: 3000  # at a time, with each clip padded to 30 s
    max_epoch: 3  # more, and it learns the training terms by heart
    scheduler_conf: {warmup_steps_list: [0, 20, 210], warmup_lr_list: [0.0, 0.005, 0.000001]}
