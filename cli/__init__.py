"""One module per command: parse, call the library, print. Slow imports stay inside functions."""
