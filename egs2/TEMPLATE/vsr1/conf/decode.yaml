# The paper's search. Dev is also decoded without the LM, and the better of the two is kept.
beam_size: 48
ctc_weight: 0.5
lm_weight: 0.4
