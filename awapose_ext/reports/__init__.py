"""HTML pages and charts. No torch."""
