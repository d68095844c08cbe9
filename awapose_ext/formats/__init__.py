"""One module per file format that is read or written. No torch."""
