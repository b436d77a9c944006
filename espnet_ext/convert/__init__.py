"""The released checkpoints of AV-HuBERT, Auto-AVSR and the CNVSRC baselines, as packed models."""
