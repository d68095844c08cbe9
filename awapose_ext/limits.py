"""Sizes past which input is refused. Each is well above real use; docs/limits.md lists them."""

MAX_IMAGE_PIXELS = 250_000_000
MAX_IMAGE_SIDE = 32_000
"""OpenCV cannot resample a longer one."""
MAX_CROP_SIDE = 4_096
"""For a pose model's input."""
MAX_FILE_BYTES = 1 << 30
"""For a label, prediction or settings file, and for each member of a zip."""
MAX_RESULT_BYTES = 16 << 30
"""For the result that `tracks` reads: three days of four animals at 30 frames a second."""
MAX_TABLE_CELLS = 1 << 29
"""For an HDF5 table, which is made in memory."""
MAX_STACK_BYTES = 1 << 40
"""For a TIFF stack or a SLEAP package, which is read a frame at a time."""
MAX_UNPACKED_BYTES = 16 << 30
"""For all members of a zip together."""
MAX_CHECKPOINT_BYTES = 16 << 30
MAX_CONFIG_BYTES = 4 << 20
MAX_NESTING = 64
MAX_POSES_PER_FRAME = 1_000
MAX_PICKED = 1_000
"""Frames in one round of `pick`."""
MAX_KEYPOINTS = 1_000
