# With no lexicon, words are spelled: by their letters, or by the pinyin of Chinese characters.
unit: word
grammars:
  bigram: bigram  # of the training transcripts, and of any lm_text
asr_config: train.yaml
inference_config: decode.yaml
# Those that need a stream which the training clips lack are left out.
systems: [ml_a, ml_v, ml_av, mpe_j_av, mpe_j_av_dynamic, fmllr_ml_a, fmllr_mpe_j_av_dynamic]
