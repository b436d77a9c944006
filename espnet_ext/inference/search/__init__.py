"""Joint CTC/attention beam search with shallow fusion: ESPnet's results, for a fraction of its work."""
