import logging
import subprocess
import sys
from pathlib import Path

import pytest

from wmdl_study.experiments import app, fingerprint
from wmdl_study.experiments.results import read_rows

PLUG_IN = '''
import os, time
import numpy as np
from wmdl_study.experiments.contract import Estimate
from toy_helper import OFFSET

class Toy:
    """Depends on the data, the task's seed and the global random stream."""

    def __init__(self, scale=1.0, fail_below=0.0, crash_below=0.0):
        self.scale, self.fail_below, self.crash_below = scale, fail_below, crash_below

    def __call__(self, task):
        time.sleep(float(os.environ.get("TOY_PAUSE", 0)))
        with open("fits.log", "a") as log:
            log.write(".")
        if np.random.default_rng(task.seed).random() < self.crash_below:
            os._exit(9)
        if np.random.default_rng(task.seed).random() < self.fail_below:
            raise RuntimeError("no luck")
        level = OFFSET + self.scale * task.data.y.mean() + np.random.random()
        task.data.y[:] = 0
        return Estimate(np.full(len(task.X_test), level))
'''


class Study:
    """Runs wmdl-study with a user's cheap methods, `toy` and `half`, from a scratch folder."""

    defaults = "methods=[toy] replicates=3 n=40 n_test=20 n_jobs=1 plot=false output_dir=out"

    def __init__(self, root, monkeypatch):
        self.root, self.monkeypatch, self.plug = root, monkeypatch, root / "plug"
        self.write("toy_method.py", PLUG_IN)
        self.write("toy_helper.py", "OFFSET = 0.0\n")
        self.write("estimator/toy.yaml", "_target_: toy_method.Toy\nscale: 1.0\n")
        self.write("estimator/half.yaml", "base: toy\nscale: 0.5\n")

    def write(self, name, text):
        (self.plug / name).parent.mkdir(parents=True, exist_ok=True)
        (self.plug / name).write_text(text)

    def arguments(self, overrides):
        given = {text.partition("=")[0] for text in overrides}
        kept = [text for text in self.defaults.split() if text.partition("=")[0] not in given]
        flags = [text for text in overrides if text.startswith("-")]
        rest = [text for text in overrides if not text.startswith("-")]
        return ["--config-dir", str(self.plug), *flags, *kept, *rest]

    def call(self, main, *arguments):
        """Call a command in this process, as if it were a new one."""
        self.forget_plug_ins()
        self.monkeypatch.setattr(sys, "argv", ["command", *arguments])
        main()

    def run(self, *overrides):
        self.call(app.main, *self.arguments(overrides))

    def start(self, *overrides, **options):
        command = [Path(sys.executable).with_name("wmdl-study"), *self.arguments(overrides)]
        return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)

    def rows(self, folder="out"):
        return read_rows(self.root / folder / "replicates.csv").drop(columns="seconds")

    def logged(self, folder="out"):
        """How many rows have been computed in all."""
        files = (self.root / folder / "checkpoints").glob("*.jsonl")
        return sum(file.read_bytes().count(b"\n") for file in files)

    def fits(self):
        """How often the toy methods have been called."""
        return len((self.root / "fits.log").read_text())

    def forget_plug_ins(self):
        fingerprint._read.cache_clear()
        for name in ("toy_method", "toy_helper", "toy_scenario", "toy_metric"):
            sys.modules.pop(name, None)


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(logging.root, "handlers", [])
    study = Study(tmp_path, monkeypatch)
    yield study
    study.forget_plug_ins()
