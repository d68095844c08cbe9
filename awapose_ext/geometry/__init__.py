"""Boxes, crops, and the panorama as a cylinder. No torch."""
