"""The saved-file format: plain data and arrays in and out, with no knowledge of models."""
