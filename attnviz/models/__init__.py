"""Networks, tokenizers and model directories. Nothing about a run is kept on any of them."""
