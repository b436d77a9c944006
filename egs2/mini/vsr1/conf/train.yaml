# The paper's classes at a size that trains in seconds.
view_conf: {scale: 0.25, colour: false}

frontend: resnet3d
frontend_conf:
  stem_channels: 8
  stem_stride: 2
  channels: [16, 16]
  block_kernels: [[3, 3, 3], [3, 1, 1]]
  downsample: stride
  time_strides: [2, 1]
  projection: 32

encoders:
  e_branchformer:
    {output_size: 32, attention_heads: 2, num_blocks: 1, input_layer: linear,
     cgmlp_linear_units: 64, cgmlp_conv_kernel: 5, use_ffn: true, linear_units: 64}
  branchformer:
    {output_size: 32, attention_heads: 2, num_blocks: 1, input_layer: linear,
     cgmlp_linear_units: 128, cgmlp_conv_kernel: 5}
  conformer:
    {output_size: 32, attention_heads: 2, num_blocks: 1, input_layer: linear,
     rel_pos_type: latest, linear_units: 64, cnn_module_kernel: 5}

decoder: transformer
decoder_conf: {attention_heads: 2, linear_units: 64, num_blocks: 1}

model_conf:
  ctc_weight: 0.6
  lsm_weight: 0.1
  frontend_ctc_weight: 0.25
  normalisation: {subtract_mean_picture: true, deviation: 0.05}
  augmentation: {rotation_degrees: 5, flip_share: 0.5, shift: 0.03, brightness: 0.05, contrast: 0.15}

curriculum_conf:
  phases:
    - {until_epoch: 1, words: [1, 1]}
    - {until_epoch: 2, words: [1, 3], whole_share: 0.3}

effective_batch_bins: 250  # frames in an update
batch_bins: 250  # and at a time
num_iters_per_epoch: 80
max_epoch: 5
optim: adamw
optim_conf: {lr: 0.0002, weight_decay: 0.01}  # lr is the rate once the schedule's points run out
scheduler: piecewiselinearwarmuplr
scheduler_conf: {warmup_steps_list: [0, 40, 400], warmup_lr_list: [0.0, 0.006, 0.0002]}
keep_nbest_models: 2
num_workers: 0
max_cache_size: 1GB
