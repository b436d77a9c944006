# AV-HuBERT Base and PCD's prompts, trained as in the supplement to Fu et al., "Boosting Speech Recognition
# Robustness to Modality-Distortion with Contrast-Augmented Prompts". They need GPUs, and a converted checkpoint
# as --init_from.
unit: word
tokens: {type: bpe, size: 1000}
keep_tokens: true
speeds: [1.0]
asr_config: train_base.yaml
inference_config: decode.yaml
dev_conditions: [clean, eta70_mu60]
conditions: [clean, babble_10db, babble_5db, babble_0db, babble_-5db, eta70_mu40, eta70_mu60, eta70_mu80,
             audio_mu40, audio_mu60, audio_mu80, video_mu40, video_mu60, video_mu80]
