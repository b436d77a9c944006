"""AV-HuBERT, written from its description: no fairseq."""
