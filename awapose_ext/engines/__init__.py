"""Running a network fast. This package knows tensors, and nothing about poses."""
