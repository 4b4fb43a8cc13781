"""Other processes, kills, torn files and full disks: the rows always equal a plain local run's."""

import errno
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from hydra import compose, initialize_config_module
from hydra.utils import instantiate
from pandas.testing import assert_frame_equal

from wmdl_study.experiments import exhibits, runner
from wmdl_study.experiments.checkpoints import Checkpoints
from wmdl_study.experiments.results import read_results

SLOW = os.environ | {"TOY_PAUSE": "0.1"}


def wait_until(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, process.communicate()[1]
        assert time.monotonic() < deadline
        time.sleep(0.02)


def succeed(process):
    _, errors = process.communicate(timeout=600)
    assert process.returncode == 0, errors


def assert_as_local(study, *overrides):
    study.run(*overrides, "output_dir=local")
    assert_frame_equal(study.rows(), study.rows("local"), check_exact=True)
    ours, local = (read_results(f).summary.filter(regex="^(?!seconds)") for f in ("out", "local"))
    assert_frame_equal(ours, local)


@pytest.mark.parametrize(("stop", "n_jobs"), [(signal.SIGKILL, 1), (signal.SIGINT, 2)])
def test_a_stopped_run_leaves_no_worker_can_be_drawn_and_goes_on(study, stop, n_jobs):
    process = study.start(
        "replicates=60",
        f"n_jobs={n_jobs}",
        env=SLOW,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    wait_until(lambda: study.logged() >= 3, process)
    # A terminal sends Ctrl-C to the whole group.
    (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
    _, errors = process.communicate(timeout=120)  # a worker left behind would hold the pipe
    assert process.returncode != 0
    assert "Traceback" not in errors
    study.call(exhibits.main, "out")
    assert 3 <= len(study.rows()) == study.logged() < 60
    assert (study.root / "out/mse.png").exists()
    study.run("replicates=60")
    assert study.logged() == 60
    assert_as_local(study, "replicates=60")


def test_a_method_that_kills_its_worker_fails_alone(study):
    with pytest.raises(SystemExit, match="1 rows failed"):
        study.run("methods=[half,toy]", "+estimators.half.crash_below=0.3", "n_jobs=2")
    rows = study.rows()
    (killed,) = rows.query("status == 'failed'").itertuples()
    assert (killed.method, len(rows)) == ("half", 6)
    assert "killed" in killed.error
    assert np.random.default_rng(killed.seed).random() < 0.3


def test_a_scenario_that_raises_gives_failed_rows(study):
    study.write(
        "toy_scenario.py",
        "from wmdl_study.scenarios.paper import Paper\n"
        "class Mine(Paper):\n"
        "    def sample(self, n, n_test, fusion, design, rng):\n"
        "        assert rng.random() < 0.5, 'no luck'\n"
        "        return super().sample(n, n_test, fusion, design, rng)\n",
    )
    study.write("scenario/mine.yaml", "_target_: toy_scenario.Mine\n")
    with pytest.raises(SystemExit, match="rows failed"):
        study.run("-m", "scenario=mine", "n=5,40", "replicates=12")
    failed = read_results("out").summary["failed"]
    assert failed[0] == 12 > failed[1] > 0
    assert "In the scenario: AssertionError: no luck" in set(study.rows()["error"])


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_a_launchers_jobs_share_one_folder_and_outlive_a_failure(study, launcher):
    pytest.importorskip(f"hydra_plugins.hydra_{launcher.removesuffix('_local')}_launcher")
    study.write(
        "experiment/own.yaml",
        f"# @package _global_\ndefaults:\n  - override /hydra/launcher: {launcher}\n"
        "hydra: {sweeper: {params: {+estimators.toy.fail_below: '1,0'}}}\n",
    )
    process = study.start("-m", "experiment=own", "n_jobs=-1", env=SLOW)
    _, errors = process.communicate(timeout=600)
    assert process.returncode == 1
    assert "3 rows failed" in errors
    assert "Traceback" not in errors
    study.run("output_dir=local")
    rows = study.rows().groupby("estimators.toy.fail_below")
    assert list(rows.get_group(0)["mse"]) == list(study.rows("local")["mse"])
    assert list(rows.get_group(1)["status"]) == ["failed"] * 3


def test_a_slurm_job_that_times_out_may_be_queued_again():
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    with initialize_config_module("wmdl_study.conf"):
        config = compose("config", ["hydra/launcher=submitit_slurm"], return_hydra_config=True)
    instantiate(config.hydra.callbacks.requeue).on_multirun_start(config)
    assert config.hydra.launcher.max_num_timeout == 20


def test_dask_workers_need_no_files_and_may_die(study):
    distributed = pytest.importorskip("distributed")
    elsewhere = study.root / "elsewhere"
    elsewhere.mkdir()
    with ExitStack() as stack:
        cluster = stack.enter_context(
            distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None)
        )
        address = cluster.scheduler_address
        command = [Path(sys.executable).with_name("dask"), "worker", address, "--host=127.0.0.1"]
        options = [
            "--nthreads=1",
            "--no-nanny",
            "--no-dashboard",
            "--dashboard-address=127.0.0.1:0",
        ]
        workers = [subprocess.Popen([*command, *options], cwd=elsewhere, env=SLOW) for _ in "ab"]
        process = study.start("backend=dask", f"backend.address='{address}'", "replicates=30")
        for child in (*workers, process):
            stack.callback(child.wait)
            stack.callback(child.kill)
        wait_until(lambda: study.logged() >= 4, process)
        workers[0].kill()
        assert study.logged() < 30
        succeed(process)
    assert_as_local(study, "replicates=30")


def test_a_checkpoint_cut_at_any_point_keeps_its_whole_rows(study):
    study.run("replicates=2")
    folder = study.root / "out/checkpoints"
    (file,) = folder.glob("*.jsonl")
    content = file.read_bytes()
    for size in range(0, len(content), 23):
        for padding in (b"", bytes(50)):
            file.write_bytes(content[:size] + padding)
            rows = [row for own in Checkpoints(folder).read().values() for row in own.values()]
            assert len(rows) in range(content[:size].count(b"\n"), content[:size].count(b"}") + 1)
            assert all(row["mse"] > 0 and "seconds" in row for row in rows)
    study.run("replicates=2")
    assert_as_local(study, "replicates=2")


@pytest.mark.parametrize("writes_that_fit", range(6))
def test_a_full_disk_at_any_write_leaves_consistent_results(study, monkeypatch, writes_that_fit):
    study.run("replicates=2")
    room = iter(range(writes_that_fit))

    def fsync(descriptor):
        if next(room, None) is None:
            os.ftruncate(descriptor, os.fstat(descriptor).st_size - 20)
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(SystemExit, match="No space left"):
            study.run("replicates=4")
    assert len(study.rows()) == read_results("out").summary["replicates"].item() == 2
    study.run("replicates=4")
    assert study.logged() == 4
    assert_as_local(study, "replicates=4")


def test_a_run_whose_folder_is_taken_over_says_so(study, monkeypatch):
    compute = runner.compute

    def after_a_rival(*arguments):
        study.write("estimator/toy.yaml", "_target_: toy_method.Toy\nscale: 2.0\n")
        succeed(study.start())
        return compute(*arguments)

    monkeypatch.setattr(runner, "compute", after_a_rival)
    with pytest.raises(SystemExit, match="took over"):
        study.run()
    monkeypatch.setattr(runner, "compute", compute)
    assert_as_local(study)
