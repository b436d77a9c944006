# Chosen on dev. With 35 minutes of one speaker, many states with few Gaussians do best; the audio's also cover babble.
audio: {gaussians: 1500}
video: {gaussians: 500}
ml: {states: 300, rounds: 1, iterations: 8}
noisy_copies:
  - {streams: audio, audio_kinds: babble, snr_db: [15, 10, 5, 0]}
audio_weight: 0.7  # as in decoding babble
# For each criterion, the best of five: its default scale and twice that, each with a penalty of 0 and -3, and four times.
mpe: &lattices
  audio: {scale: 0.1, penalty: -3}
  video: {scale: 0.08}
  joint: {scale: 0.08, penalty: -3}
fmpe: *lattices
