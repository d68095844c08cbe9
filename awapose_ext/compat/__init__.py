"""The only place that mends upstream faults. Each module names its fault and the versions that have it."""

MENDS = (
    ("mmengine.config.config", "awapose_ext.compat.linked_settings:mend"),
    ("mmengine.config.config", "awapose_ext.compat.kept_load_from:mend"),
    ("mmengine.runner.checkpoint", "awapose_ext.compat.safe_loading:mend"),
    ("mmengine.runner.runner", "awapose_ext.compat.whole_saves:mend"),
    ("mmengine.runner.runner", "awapose_ext.compat.cpu_ranks:mend"),
    ("mmengine.runner.runner", "awapose_ext.compat.lasting_workers:mend"),
)
"""The upstream module, and the function that is called with it once it has been imported."""
