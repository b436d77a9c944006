language: en
whisper: openai/whisper-tiny
video_encoder: ../../vsr1/exp/best
asr_config: train.yaml
inference_config: decode.yaml
systems: [audio, lips, dual_lips, blank_video]
dev_conditions: [clean, babble_0db]
conditions: [clean, babble_0db]
draws: 5
