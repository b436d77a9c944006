# A vsr1 network that trains in seconds. Its frontend and encoder become the video encoder.
view_conf: {crop: 64, scale: 0.25, colour: false}
frontend: resnet3d
frontend_conf: {stem_channels: 8, stem_stride: 2, channels: [16, 16], block_kernels: [[3, 3, 3], [3, 1, 1]],
                downsample: stride, time_strides: [2, 1], projection: 32}
encoder: e_branchformer
encoder_conf: {output_size: 32, attention_heads: 2, num_blocks: 1, input_layer: linear, cgmlp_linear_units: 64,
               cgmlp_conv_kernel: 5, use_ffn: true, linear_units: 64}
decoder: transformer
decoder_conf: {attention_heads: 2, linear_units: 64, num_blocks: 1}
model_conf:
  ctc_weight: 0.6
  frontend_ctc_weight: 0.25
  normalisation: {subtract_mean_picture: true, deviation: 0.05}

effective_batch_bins: 150  # frames in an update
batch_bins: 150  # and at a time
num_iters_per_epoch: 100
max_epoch: 2
optim: adamw
optim_conf: {lr: 0.0002, weight_decay: 0.01}  # lr is the rate once the schedule's points run out
scheduler: piecewiselinearwarmuplr
scheduler_conf: {warmup_steps_list: [0, 20, 200], warmup_lr_list: [0.0, 0.006, 0.0002]}
keep_nbest_models: 1
num_workers: 0
max_cache_size: 1GB
use_matplotlib: false
