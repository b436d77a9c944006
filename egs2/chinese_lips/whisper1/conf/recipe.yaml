# LiPS-AVSR as in the paper. It needs GPUs, and has not been run on the corpus.
language: zh
unit: han  # as the paper counts; the mixed error rate is given beside it
whisper: openai/whisper-large-v2
video_encoder: ../av_hubert_large  # made by 'avsr convert': see README.md
slides: {keyword_model: OpenGVLab/InternVL2-8B}  # runs only with --slides pictures
asr_config: ../../../TEMPLATE/whisper1/conf/train.yaml
inference_config: decode.yaml
systems: [
  # Table III.
  whisper, whisper+ocr, whisper+keywords, whisper+ocr+keywords,
  lips, lips+ocr, lips+keywords, lips+ocr+keywords,
  # Its rows 4 and 8, with the released ocr_vl2_text in place of the two texts joined.
  whisper+summary, lips+summary,
  # The fine-tuned baseline, and the controls.
  audio, blank_video, whisper+ocr+keywords+wrong,
  # The lips in the audio encoder too, which is not the paper's.
  dual_lips, dual_lips+ocr+keywords,
  # Biasing by sound in place of the prompt.
  whisper+ocr+keywords+bias, whisper+ocr+keywords+bias+wrong, lips+ocr+keywords+bias,
]

# The paper's figures, which RESULTS.md shows beside the run's. errors: substitutions, deletions, insertions.
published:
  source: 'Zhao et al., "Chinese-LiPS" (2025), Tables III and IV'
  ref_len: 150059
  systems:
    whisper: {error_rate: 3.99, errors: [3851, 1697, 437]}
    whisper+ocr: {error_rate: 3.37}
    whisper+keywords: {error_rate: 3.33}
    whisper+ocr+keywords: {error_rate: 2.99, errors: [3531, 447, 510]}
    lips: {error_rate: 3.69, errors: [4499, 509, 522]}
    lips+ocr: {error_rate: 2.74}
    lips+keywords: {error_rate: 3.05}
    lips+ocr+keywords: {error_rate: 2.58, errors: [3047, 335, 484]}
