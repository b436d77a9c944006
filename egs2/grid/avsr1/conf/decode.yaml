beam_size: 4
ctc_weight: 0.3
batch_size: 100
tune:
  ctc_weight: [0.5]
