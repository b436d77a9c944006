# AV-HuBERT's search: the decoder alone, with no CTC and no LM.
beam_size: 50
ctc_weight: 0.0
normalize_length: true
most_endings: 50
batch_size: 8
