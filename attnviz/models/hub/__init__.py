"""Hugging Face checkpoints, run by the native Transformer. Their code is never executed."""
