# Nothing is downloaded: a small random Whisper and a small lip reader stand in for the released models.
language: en
random_whisper: {width: 64, heads: 2, layers: 1}
video_encoder_config: lip_reader.yaml
tokens: {type: word}  # the lip reader's
scored_terms: lines
asr_config: train.yaml
inference_config: decode.yaml
systems: [
  audio, audio+ocr, audio+keywords, audio+ocr+keywords,
  lips, lips+ocr, lips+keywords, lips+ocr+keywords,
  dual_lips, dual_lips+ocr+keywords,
  blank_video, audio+ocr+keywords+wrong, lips+ocr+keywords+bias, lips_slides+ocr+keywords,
]
dev_conditions: [babble_-5db]
conditions: [clean, babble_-5db]
