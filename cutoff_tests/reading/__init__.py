"""Text to answers, thinking and dates. Back ends, strategies and judges all read with it."""
