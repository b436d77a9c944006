# Decodes with and without the slides, and trains nothing. To train, add audio, slides+ocr, lips, dual_lips or
# blank_video to the systems; the last three also need a video_encoder.
language: en
whisper: openai/whisper-small
asr_config: train.yaml
inference_config: decode.yaml
systems: [whisper, whisper+ocr, whisper+ocr+bias, whisper+ocr+bias+wrong]
