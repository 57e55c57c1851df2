"""Result types, and their JSON and NPZ serialization."""
