# The paper's network. The paper gives the widths, depths, heads and the frontend's kernel. The rest,
# augmentation strengths and schedule included, is our choice, and has not been trained to the end.
view_conf: {scale: 1.0, colour: true}

frontend: resnet3d
frontend_conf:
  channels: [32, 64, 64, 128, 256]

# The paper sizes the other two encoders to match E-Branchformer's number of parameters.
encoders:
  e_branchformer:
    {output_size: 256, attention_heads: 4, num_blocks: 12, input_layer: linear,
     use_ffn: true, macaron_ffn: true, linear_units: 1024,
     cgmlp_linear_units: 1024, cgmlp_conv_kernel: 31, merge_conv_kernel: 31}
  branchformer:
    {output_size: 256, attention_heads: 4, num_blocks: 12, input_layer: linear,
     cgmlp_linear_units: 3584, cgmlp_conv_kernel: 31}
  conformer:
    {output_size: 256, attention_heads: 4, num_blocks: 12, input_layer: linear,
     rel_pos_type: latest, macaron_style: true, linear_units: 1344, cnn_module_kernel: 31}

decoder: transformer
decoder_conf: {attention_heads: 4, linear_units: 2048, num_blocks: 6}

model_conf:
  ctc_weight: 0.3
  lsm_weight: 0.1
  augmentation:
    rotation_degrees: 10
    flip_share: 0.5
    brightness: 0.1
    contrast: 0.2
    saturation: 0.2
    time_masks_per_second: 1
    time_mask_frames: 10

# Clips of up to 4 s first. With word times, spans of a few words work better: see docs/vsr.md.
curriculum_conf:
  phases:
    - {until_epoch: 15, max_frames: 100}

effective_batch_bins: 3200  # frames in an update, over all GPUs
batch_bins: 800  # frames on one GPU at a time
max_epoch: 75
use_amp: true
optim: adamw
optim_conf: {lr: 0.001, weight_decay: 0.03}
scheduler: warmuplr
scheduler_conf: {warmup_steps: 15000}
best_model_criterion: [[valid, acc, max]]
keep_nbest_models: 10
num_workers: 4
