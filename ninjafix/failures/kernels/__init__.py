"""Asking nvcc what a change of GPU targets does to the kernels."""
