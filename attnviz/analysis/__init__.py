"""Numbers derived from a trace."""
