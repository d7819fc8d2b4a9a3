"""Benchmarks: this library and its peers, timed side by side."""
