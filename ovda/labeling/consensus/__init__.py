"""Transductive labelling from text logits, a kNN graph and Gaussian class models."""
