beam_size: 4
ctc_weight: 0.5
batch_size: 100
