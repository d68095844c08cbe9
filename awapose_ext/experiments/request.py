"""What the user asks of an experiment, and what planning it gives."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from awapose_ext.experiments.runs import Run
from awapose_ext.experiments.steps import Step
from awapose_ext.preparation.awa_folds import FOLDS
from awapose_ext.reports.page import Report
from awapose_ext.shipped import config_path
from awapose_ext.urls import is_url


@dataclass(frozen=True)
class Request:
    """The options of `awapose experiment`; docs/experiments.md explains each."""

    out: Path
    data: Path
    tiny: bool = False
    dinov2: bool = False
    config: Path | None = None
    detector_config: Path | None = None
    folds: Sequence[int] = FOLDS
    init: str | None = None
    boxes: Path | None = None
    validation: Sequence[str] = ("paper",)
    cfg_options: Sequence[str] = ()
    detector_cfg_options: Sequence[str] = ()
    launcher: Sequence[str] = ()

    @property
    def runs(self) -> Path:
        return self.out.absolute() / "runs"

    @property
    def init_setting(self) -> dict[str, object]:
        """`--init`, a file or a URL, as a config setting."""
        if self.init is None:
            return {}
        return {"init.checkpoint": self.init if is_url(self.init) else Path(self.init).absolute()}

    def pose_run(self, name: str, shipped: str, settings: Mapping[str, object], inputs: Iterable[Path]) -> Run:
        """A run of the config that was asked for: the user's, the tiny one, or else the `shipped` one."""
        config = self.config or config_path(f"{Path(shipped).parent}/hrnet-tiny.py" if self.tiny else shipped)
        options = self.cfg_options
        return Run.plan(
            name, "mmpose", config, self.runs, settings, inputs=inputs, options=options, launcher=self.launcher
        )

    def dinov2_run(self, name: str, shipped: str, settings: Mapping[str, object], inputs: Iterable[Path]) -> Run:
        """A run of a shipped DINOv2 config. Options for the other network and its optimiser are not for this one."""
        own = ("model.", "codec.", "init.", "optim_wrapper.", "param_scheduler", "load_from")
        options = [option for option in self.cfg_options if not option.startswith(own)]
        config = config_path(shipped)
        return Run.plan(
            name, "mmpose", config, self.runs, settings, inputs=inputs, options=options, launcher=self.launcher
        )


@dataclass(frozen=True)
class Plan:
    """`report` may be called once all `steps` are finished."""

    steps: Sequence[Step]
    report: Callable[[], Report]
