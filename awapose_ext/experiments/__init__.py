"""The papers' tables, run through the stock runners, and their reports."""
