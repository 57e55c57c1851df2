"""One decoding strategy in each module."""
