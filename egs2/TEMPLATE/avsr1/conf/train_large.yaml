# AV-HuBERT Large and PCD's prompts. All but the sizes is as in train_base.yaml. This config has not been trained.
view_conf: {crop: 96, margin: 4, scale: 1.0, colour: false}  # 88 px: a random window in training, else the centre
frontend_conf: {size: large}
encoder_conf: {size: large}
decoder: av_hubert
decoder_conf: {attention_heads: 8, linear_units: 4096, num_blocks: 9}

model_conf:
  ctc_weight: 0.0
  lsm_weight: 0.1
  modality_dropout: {audio: 0.25, video: 0.25}
  normalisation: {mean: 0.421, deviation: 0.165}
  augmentation: {flip_share: 0.5}
noise_conf: {share: 0.25, snr_db: [0], kinds: [babble]}
distortion_conf: {eta: 70, mu: 60}
curriculum_conf:
  phases: [{until_epoch: 9999, max_frames: 500}]  # leave out clips over 20 s

# Each phase makes max_epoch * num_iters_per_epoch updates. Keep max_steps equal to that.
effective_batch_bins: 8000  # frames in an update, over all GPUs
batch_bins: 1000  # frames on one GPU at a time
num_iters_per_epoch: 2000
max_epoch: 30
optim: adam
optim_conf: {lr: 0.0005, betas: [0.9, 0.98]}
scheduler: tristagelr
scheduler_conf: {max_steps: 60000, warmup_ratio: 0.5, hold_ratio: 0.0, decay_ratio: 0.5, final_lr_scale: 0.05}
grad_clip: 10.0
use_amp: true
best_model_criterion: [[valid, acc, max]]
keep_nbest_models: 1
num_workers: 4

# Both phases train under the settings above, as in the paper.
phases:
  adapt: {}
  pcd:
    model_conf:
      prompts: {attachment: added, clusters: 10, rank: 4, contrast_weight: 0.01, gate_cost: 0.002}
