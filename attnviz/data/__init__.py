"""Corpus reading and the toy tasks."""
