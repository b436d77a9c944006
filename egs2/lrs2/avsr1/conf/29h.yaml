# For --subset 29h: recipe.yaml with half the updates.
unit: word
tokens: {type: bpe, size: 1000, algorithm: unigram}
keep_tokens: true  # those of a fine-tuned --init_from, and so its whole decoder
speeds: [1.0]
asr_config: ../../../TEMPLATE/avsr1/conf/train_base.yaml
inference_config: ../../../TEMPLATE/avsr1/conf/decode.yaml
overrides: {max_epoch: 15, scheduler_conf: {max_steps: 30000}}
dev_conditions: [clean, eta70_mu60]
conditions: [clean, babble_10db, babble_5db, babble_0db, babble_-5db, eta70_mu40, eta70_mu60, eta70_mu80,
             audio_mu40, audio_mu60, audio_mu80, video_mu40, video_mu60, video_mu80]
