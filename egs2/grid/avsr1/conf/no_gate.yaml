# The prompts alone: reliability mixes them, but turns no stream down.
# In a copy of a default run's folder, only the prompts are trained again.
unit: word
tokens: {type: word}
asr_config: train.yaml
inference_config: decode.yaml
overrides:
  phases: {pcd: {model_conf: {prompts: {gate: false}}}}
systems: [av, pcd, pcd_oracle]
dev_conditions: [clean, babble_0db, eta70_mu80]
conditions: [clean, eta70_mu80]
