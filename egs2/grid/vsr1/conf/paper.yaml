# The paper's eight systems at the paper's size. They need GPUs, and have not been trained on this corpus.
unit: word
tokens: {type: word}
asr_config: ../../../TEMPLATE/vsr1/conf/train.yaml
lm_config: ../../../TEMPLATE/vsr1/conf/lm.yaml
inference_config: ../../../TEMPLATE/vsr1/conf/decode.yaml
overrides:
  curriculum_conf:
    phases:
      - {until_epoch: 10, words: [1, 1]}
      - {until_epoch: 20, words: [1, 3]}
      - {until_epoch: 75, words: [2, 5], whole_share: 0.15}
  num_iters_per_epoch: 500
systems:
  M1: {encoder: conformer, crop: 96}
  M2: {encoder: branchformer, crop: 96}
  M3: {encoder: e_branchformer, crop: 96}
  M4: {encoder: e_branchformer, crop: 48, speed_perturbation: false}
  M5: {encoder: e_branchformer, crop: 64, speed_perturbation: false}
  M6: {encoder: e_branchformer, crop: 80, speed_perturbation: false}
  M7: {encoder: e_branchformer, crop: 96, speed_perturbation: false}
  M8: {encoder: e_branchformer, crop: 112, speed_perturbation: false}
