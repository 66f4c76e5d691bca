"""The worker process, and what a monitor does while it waits for one."""

import logging
import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

from monitord.core.errors import UserError
from monitord.core.settings import Duration
from monitord.model.detectors.dbscan import DbscanSettings
from monitord.model.detectors.fitted import detector as fitted
from monitord.model.detectors.fitted.fitter import FitError, Fitter, shared_fitter
from monitord.model.detectors.joint import MAX_GROUP_SERIES
from monitord.model.detectors.lof import LofSettings
from tests.model.detectors.rigs import FITTED, Run, correlated, noise, settings_of

REQUEST = {
    "recipe": np.frombuffer(b'{"type": "lof"}', np.uint8),
    "points": noise(80),
    "grain": np.array(0.01),
}
PROGRAM = """
import sys
from monitord.model.detectors.fitted.fitter import shared_fitter
from tests.model.detectors.rigs import FITTED, Run, noise, settings_of
scored = all(Run(settings_of(name)).feed(noise(120)).score[-1] >= 0 for name in FITTED)
print(scored, "sklearn" in sys.modules or "scipy" in sys.modules, shared_fitter().worker.pid, flush=True)
sys.stdin.read()
"""


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_scoring_process_imports_no_scikit_learn_and_its_worker_dies_with_it(pytestconfig):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", PROGRAM], cwd=pytestconfig.rootpath, text=True, **pipes
    ) as parent:
        scored, imported, worker = parent.stdout.readline().split()
        assert (scored, imported) == ("True", "False")
        assert not gone(int(worker))
        parent.kill()
    eventually(lambda: gone(int(worker)))


def test_one_worker_serves_a_run_of_fits_and_ends_when_idle():
    fitter = Fitter(idle_s=1.0)
    replies, workers = [fitter.submit(REQUEST) for _ in range(3)], set()
    replies[-1].add_done_callback(lambda _: workers.add(fitter.worker.pid))
    replies[0].add_done_callback(lambda _: workers.add(fitter.worker.pid))
    assert all(reply.result(60)["threshold"] > 0 for reply in replies)
    eventually(lambda: fitter.worker is None)
    [worker] = workers
    assert not psutil.pid_exists(worker)


@pytest.mark.parametrize("program", ["import time; time.sleep(600)", "raise SystemExit(3)"])
def test_a_worker_that_hangs_or_dies_fails_the_fit(program):
    fitter = Fitter((sys.executable, "-c", program), deadline_s=0.3)
    with pytest.raises(FitError, match="died or took over"):
        fitter.submit(REQUEST).result(60)
    assert fitter.worker is None


def test_a_live_monitor_goes_on_with_its_old_model_while_the_worker_is_stuck():
    run = Run(LofSettings(refit_every=Duration(60)), live=True)
    run.feed(noise(112))
    eventually(
        lambda: shared_fitter().submit(REQUEST).result() and np.isfinite(run.feed(noise(16)).score).all()
    )
    shared_fitter().submit(REQUEST).result()
    worker = shared_fitter().worker
    os.kill(worker.pid, signal.SIGSTOP)
    try:
        values = noise(200, seed=1)
        values[190:] += 200
        said = run.feed(values)
        assert psutil.Process(worker.pid).is_running()
    finally:
        os.kill(worker.pid, signal.SIGCONT)
    assert np.isfinite(said.score).all() and said.firing[-1]


def test_a_failed_refit_keeps_the_old_model(monkeypatch, caplog):
    run = Run(LofSettings(refit_every=Duration(1800)))
    run.feed(noise(200))
    monkeypatch.setattr(fitted, "shared_fitter", lambda: Fitter((sys.executable, "-S", "-c", "")))
    values = noise(70, seed=1)
    values[65:] += 200
    said = run.feed(values)
    assert "the old model stays" in caplog.text
    assert np.isfinite(said.score).all() and said.firing[-1]


def test_settings_that_fit_nothing_are_explained(caplog):
    assert np.isnan(Run(DbscanSettings(eps=1e-6)).feed(noise(120)).score).all()
    assert "raise eps" in caplog.text


def test_changed_settings_bring_a_refit(tmp_path):
    old, new = Run(LofSettings(threshold=2.0)), Run(LofSettings(threshold=3.0))
    old.feed(noise(250))
    new.restore(old, tmp_path / "state")
    before, after = (run.feed(np.full((8, 3), 300.0)).score[-1] for run in (old, new))
    assert after == pytest.approx(before / 2, rel=0.2)


def test_a_series_that_joins_is_soon_part_of_the_model():
    values, run = correlated(900), Run(LofSettings())
    run.feed(values[:700, :1])
    run.feed(values[700:])
    assert run.feed([[1150, 57.5]]).score[0] < 1
    assert run.feed([[850, 60]]).score[0] > 1


@pytest.mark.parametrize(
    ("name", "share"), [("isolation_forest", {"contamination": 0.05}), ("one_class_svm", {"nu": 0.05})]
)
def test_the_share_flagged_does_not_creep_up_over_refits(name, share):
    score = (
        Run(settings_of(name, refit_every=Duration(4 * 3600), samples=256, **share)).feed(noise(3000)).score
    )
    assert 0.02 < (score[-1000:] > 1).mean() < 0.2


@pytest.mark.parametrize("name", FITTED)
def test_without_the_extra_the_error_says_what_to_install(name, monkeypatch):
    settings_of(name).check_installed()
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(UserError, match=r"\[ml\]"):
        settings_of(name).check_installed()


def test_too_many_groups_or_series_end_a_replay():
    keys = [f'x{{host="{at}"}}' for at in range(fitted.MAX_GROUPS + 1)]
    with pytest.raises(UserError, match=f"at most {fitted.MAX_GROUPS} groups"):
        Run(LofSettings(), by=("host",)).feed(noise(20, len(keys)), keys)
    with pytest.raises(UserError, match=f"at most {MAX_GROUP_SERIES} series"):
        Run(LofSettings()).feed(noise(20, MAX_GROUP_SERIES + 1))


def test_a_daemon_says_once_that_it_has_too_many_groups_and_scores_the_first(caplog):
    keys = [f'x{{host="{at}"}}' for at in range(fitted.MAX_GROUPS + 2)]
    run = Run(LofSettings(), by=("host",), live=True)
    run.feed(noise(120, len(keys)), keys)
    shared_fitter().submit(REQUEST).result()  # fits are done in turn
    scored = np.isfinite(run.feed(noise(20, len(keys), seed=1), keys).scores[-1])
    assert scored.tolist() == [True] * fitted.MAX_GROUPS + [False] * 2
    assert [record.levelno for record in caplog.records] == [logging.ERROR]


def test_fitting_needs_no_writable_code_no_shell_and_no_home(pytestconfig):
    """As under a hardened systemd unit. The worker inherits the kernel's MemoryDenyWriteExecute."""
    deny = "import ctypes, sys\nif ctypes.CDLL(None).prctl(65, 1, 0, 0, 0): sys.exit(77)\n"
    if sys.platform != "linux":
        pytest.skip("needs Linux")
    done = subprocess.run(
        [sys.executable, "-c", deny + PROGRAM],
        cwd=pytestconfig.rootpath,
        env={"PATH": "/nonexistent", "HOME": "/nonexistent"},
        input="",
        capture_output=True,
        text=True,
    )
    if done.returncode == 77:
        pytest.skip("needs Linux 6.3, for PR_SET_MDWE")
    assert done.stdout.startswith("True False"), done.stderr
