"""Reports: tables as CSV and JSON, and one HTML page that needs no other file. No torch."""
