"""The only place that patches upstream faults. Each module names its fault and the versions that have it."""

PATCHES = (
    ("mmengine.config.config", "awapose_ext.compat.linked_settings:patch"),
    ("mmengine.config.config", "awapose_ext.compat.kept_load_from:patch"),
    ("mmengine.runner.checkpoint", "awapose_ext.compat.safe_loading:patch"),
    ("mmengine.runner.runner", "awapose_ext.compat.safe_loading:patch_runner"),
    ("mmengine.runner.runner", "awapose_ext.compat.moved_runs:patch"),
    ("mmengine.runner.runner", "awapose_ext.compat.whole_saves:patch"),
    ("mmengine.runner.runner", "awapose_ext.compat.cpu_ranks:patch"),
    ("mmengine.runner.runner", "awapose_ext.compat.lasting_workers:patch"),
    ("mmpose.codecs.udp_heatmap", "awapose_ext.compat.flat_peaks:patch"),
    ("mmdet.models.dense_heads.ssd_head", "awapose_ext.compat.ssd_head:patch"),
    ("mmpretrain.utils.dependency", "awapose_ext.compat.no_multimodal:patch"),
)
"""The upstream module, and the function that is called with it once it has been imported."""
