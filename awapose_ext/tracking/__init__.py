"""Which boxes and poses to keep, and identities over time. No torch."""
