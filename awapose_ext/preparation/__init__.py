"""From downloaded or exported labels to files that training reads. No torch."""
