unit: word
tokens: {type: word}
asr_config: train.yaml
inference_config: decode.yaml
dev_conditions: [clean, babble_0db, eta70_mu80]
# A lower eta damages a subset of the same clips, so the conditions of one mu share all their decoding.
conditions: [
  clean,
  babble_10db, babble_5db, babble_0db, babble_-5db,
  audio_mu20, audio_mu40, audio_mu60, audio_mu80,
  video_mu20, video_mu40, video_mu60, video_mu80,
  eta30_mu20, eta30_mu40, eta30_mu60, eta30_mu80,
  eta70_mu20, eta70_mu40, eta70_mu60, eta70_mu80,
  eta100_mu20, eta100_mu40, eta100_mu60, eta100_mu80,
  both_mu40, video_blur_mu60, audio_shift,
]
