"""The models that are fine-tuned: from pixels to logits, with a file for each family."""
