# The paper's classes at a size that trains in about ten minutes on one core.
view_conf: {scale: 0.5, colour: false}

frontend: resnet3d
frontend_conf:
  stem_channels: 32
  stem_kernel: [3, 7, 7]
  stem_stride: 4
  channels: [64]
  block_kernels: [[3, 3, 3], [3, 1, 1]]
  downsample: stride
  time_strides: [2]
  projection: 128

# Each has about half a million parameters.
encoders:
  e_branchformer:
    {output_size: 128, attention_heads: 4, num_blocks: 2, input_layer: linear, positional_dropout_rate: 0.0,
     cgmlp_linear_units: 256, cgmlp_conv_kernel: 7, merge_conv_kernel: 3, use_ffn: true, linear_units: 256}
  branchformer:
    {output_size: 128, attention_heads: 4, num_blocks: 2, input_layer: linear, positional_dropout_rate: 0.0,
     cgmlp_linear_units: 608, cgmlp_conv_kernel: 7}
  conformer:
    {output_size: 128, attention_heads: 4, num_blocks: 2, input_layer: linear, positional_dropout_rate: 0.0,
     rel_pos_type: latest, linear_units: 384, cnn_module_kernel: 7}

decoder: transformer
decoder_conf: {attention_heads: 4, linear_units: 256, num_blocks: 1, positional_dropout_rate: 0.0}

model_conf:
  ctc_weight: 0.6
  lsm_weight: 0.1
  frontend_ctc_weight: 0.25
  normalisation: {subtract_mean_picture: true, deviation: 0.05, differences: 3}
  augmentation:
    rotation_degrees: 5
    flip_share: 0.5
    shift: 0.05
    zoom: 0.05
    brightness: 0.05
    contrast: 0.15
    time_masks_per_second: 0.5
    time_mask_frames: 2

# On whole sentences the model learns to guess each word from its position. Spans also skip the silence.
curriculum_conf:
  phases:
    - {until_epoch: 1, words: [1, 1]}
    - {until_epoch: 2, words: [1, 3]}
    - {until_epoch: 7, words: [2, 4], whole_share: 0.05}
    - {until_epoch: 10, words: [2, 5], whole_share: 0.15}

# An epoch is a fixed number of steps, so systems with and without speed perturbation train equally long.
effective_batch_bins: 400  # frames in an update
batch_bins: 400  # and at a time
num_iters_per_epoch: 500
max_epoch: 10
optim: adamw
optim_conf: {lr: 0.00002, weight_decay: 0.05, fused: true}  # lr is the rate once the schedule's points run out
scheduler: piecewiselinearwarmuplr
scheduler_conf: {warmup_steps_list: [0, 300, 5000], warmup_lr_list: [0.0, 0.003, 0.00002]}
keep_nbest_models: 2
num_workers: 0
max_cache_size: 1GB
log_interval: 100
