"""3D-CLIP: train the head that names shapes, with the tokenizer and the text-image model frozen."""
