"""Trains each case on the plain and on the fast path, and writes how far apart their gradients and updates are.

It is a program, so that one start under a launcher serves many cases. It uses a GPU if there is one.
"""

import contextlib
import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import torch
from mmengine.dist import all_gather_object, is_main_process
from mmengine.hooks import Hook
from mmengine.optim.optimizer import amp_optimizer_wrapper
from mmengine.runner import amp
from runners import quick, runner

GPU = torch.cuda.is_available()


def compare(cases, folder, ranks):
    """`cases` has each one's config, data folder and options, by name. With 0 ranks there is no launcher."""
    (folder / "cases.json").write_text(json.dumps(cases, default=str))
    launcher = ["-m", "torch.distributed.run", "--standalone", f"--nproc-per-node={ranks}"] if ranks else []
    command = [sys.executable, *launcher, __file__, folder]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | dict(GLOO_SOCKET_IFNAME="lo"))
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-6000:]
    return json.loads((folder / "results.json").read_text())


def flat(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors]).cpu()


class Recorder(Hook):
    def __init__(self):
        self.gradients, self.start = [], None

    def before_train(self, runner):
        parameters = [p for p in runner.model.parameters() if p.requires_grad]
        self.start = flat(runner.model.parameters()) if self.start is None else self.start

        def record(*_):
            self.gradients.append(flat(torch.zeros_like(p) if p.grad is None else p.grad for p in parameters))

        runner.optim_wrapper.optimizer.register_step_pre_hook(record)

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        torch.manual_seed(runner.iter)  # a detector draws as many numbers as it has proposals


def train(name, root, options, work, paths):
    """One start for each of `paths`, which resumes from the one before. The weights are those in the checkpoint."""
    recorder = Recorder()
    for epochs, fast in enumerate(paths, 1):
        cfg = quick(name, root, work, fast=fast, resume=True, train_cfg__max_epochs=epochs, **options)
        cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = cfg.param_scheduler = None
        cfg.default_hooks.checkpoint.interval, cfg.log_level = 1, "ERROR"
        if "RANK" in os.environ:
            cfg.launcher = "pytorch"
            if GPU and torch.cuda.device_count() < int(os.environ["WORLD_SIZE"]):  # NCCL wants a GPU for each rank
                cfg.env_cfg.dist_cfg.backend, os.environ["LOCAL_RANK"] = "gloo", "0"
        run = runner(cfg)
        run.register_hook(recorder, "LOW")
        model = run.train()
    in_step = len(set(all_gather_object(flat(model.parameters()).double().sum().item()))) == 1
    saved = torch.load(work / f"epoch_{epochs}.pth", map_location="cpu")["state_dict"]
    update = flat(saved[key.removeprefix("module.")] for key, _ in model.named_parameters()) - recorder.start
    trunk = getattr(getattr(model, "module", model), "extract_feat", None)
    facts = dict(in_step=in_step, compiled=bool(getattr(trunk, "compiled", None)))
    return recorder.gradients, update, dict(facts, wrapper=type(run.optim_wrapper).__name__)


def distance(found, expected):
    return ((found - expected).norm() / expected.norm()).item()


def main(folder):
    torch.backends.cudnn.allow_tf32 = False
    if not GPU:  # MMEngine's AMP names the GPU in three places, and Inductor would take minutes here
        amp_optimizer_wrapper.is_cuda_available = lambda: True
        amp_optimizer_wrapper.GradScaler = partial(torch.amp.GradScaler, "cpu")
        amp.autocast = lambda dtype: torch.autocast("cpu", torch.float16)
        torch.compile = lambda function, real=torch.compile, **_: real(function, backend="aot_eager", dynamic=False)
    results = {}
    for case, (name, root, options) in json.loads((folder / "cases.json").read_text()).items():
        paths = options.pop("paths", [True])
        expected, plain_update, _ = train(name, root, options, folder / case / "plain", [False] * len(paths))
        found, update, facts = train(name, root, options, folder / case / "fast", paths)
        gradients = [distance(*pair) for pair in zip(found, expected, strict=True)]
        results[case] = dict(facts, gradients=gradients, update=distance(update, plain_update))
    if is_main_process():
        (folder / "results.json").write_text(json.dumps(results))


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        main(Path(sys.argv[1]))
