"""Poses drawn on pictures. No torch."""
