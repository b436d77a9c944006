# Babble of twenty voices, and everyday noises. --noise names a folder with speech/ and noise/.
# In a default run's folder, nothing is trained again.
unit: word
tokens: {type: word}
asr_config: train.yaml
inference_config: decode.yaml
distortions:
  crowd_5db: {streams: audio, audio_kinds: [babble], talkers: 20, snr_db: [5]}
  crowd_0db: {streams: audio, audio_kinds: [babble], talkers: 20, snr_db: [0]}
  crowd_-5db: {streams: audio, audio_kinds: [babble], talkers: 20, snr_db: [-5]}
dev_conditions: [clean, eta70_mu80]
conditions: [crowd_5db, crowd_0db, crowd_-5db, noise_5db, noise_0db, noise_-5db]
