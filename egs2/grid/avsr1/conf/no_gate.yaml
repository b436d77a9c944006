# The prompts alone: reliability mixes them, but turns no stream down.
# In a copy of a default run's folder, only the prompts and the control are trained again.
unit: word
tokens: {type: word}
asr_config: train.yaml
inference_config: decode.yaml
overrides:
  phases:
    pcd:
      model_conf: {prompts: {gate: false}}
      valid_draws: 1
      num_iters_per_epoch: 600
      max_epoch: 1
      scheduler_conf: {warmup_steps_list: [0, 30, 600]}
systems: [av, control, pcd, pcd_oracle]
dev_conditions: [eta70_mu80]
conditions: [clean, babble_0db, eta70_mu80]
draws: 3
