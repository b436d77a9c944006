"""The stages of audio-visual recognition: AV-HuBERT, with PCD's prompts."""
