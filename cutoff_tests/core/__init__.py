"""The vocabulary, and the plumbing that every layer shares. It imports nothing else of ours."""
