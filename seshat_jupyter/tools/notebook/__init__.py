"""Notebook files, kernels to run them in, and proof that they reproduce."""
