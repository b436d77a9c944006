# The eight systems of Table 1 in Wang et al., "The NPU-ASLP-LiAuto System Description for Visual Speech
# Recognition in CNVSRC 2023". They need GPUs. The schedule is our choice, and has not been run on this corpus.
unit: char
tokens: {type: char}
track: fixed
asr_config: ../../../TEMPLATE/vsr1/conf/train.yaml
lm_config: ../../../TEMPLATE/vsr1/conf/lm.yaml
inference_config: ../../../TEMPLATE/vsr1/conf/decode.yaml

overrides:
  # Updates that up to 32 GPUs can share equally.
  effective_batch_bins: 12800
  effective_batch_multiple: 32
  scheduler_conf: {warmup_steps: 4000}
  # CN-CVS: clips of up to 4 s, then of up to 30 s, as in the baseline. A few last minutes, and would overflow a batch.
  curriculum_conf:
    phases:
      - {until_epoch: 15, max_frames: 100}
      - {until_epoch: 9999, max_frames: 750}  # to the end, whatever max_epoch is

# Then the task's own data.
finetuning:
  curriculum_conf:
    phases:
      - {until_epoch: 9999, max_frames: 750}
  max_epoch: 30
  optim_conf: {lr: 0.0002}
  scheduler_conf: {warmup_steps: 500}
  keep_nbest_models: 5

systems:
  M1: {encoder: conformer, crop: 96}
  M2: {encoder: branchformer, crop: 96}
  M3: {encoder: e_branchformer, crop: 96}
  M4: {encoder: e_branchformer, crop: 48, speed_perturbation: false}
  M5: {encoder: e_branchformer, crop: 64, speed_perturbation: false}
  M6: {encoder: e_branchformer, crop: 80, speed_perturbation: false}
  M7: {encoder: e_branchformer, crop: 96, speed_perturbation: false}
  M8: {encoder: e_branchformer, crop: 112, speed_perturbation: false}
