unit: word
tokens: {type: word}
asr_config: train.yaml
inference_config: decode.yaml
dev_conditions: [clean, eta70_mu80]
conditions: [clean, babble_10db, babble_0db, eta70_mu40, eta70_mu80, audio_mu40, audio_mu80, video_mu40, video_mu80]
draws: 2
