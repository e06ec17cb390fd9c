"""Class descriptions from a language model, local or behind an endpoint."""
