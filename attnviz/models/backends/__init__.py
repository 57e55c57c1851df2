"""Faster implementations of a network, built beside the `nn.Module`."""
