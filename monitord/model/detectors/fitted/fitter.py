"""Hands fits to a worker process, from a thread, so that no tick waits for one."""

import os
import queue
import subprocess
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from functools import cache

from monitord.core.slots import Arrays
from monitord.model.detectors.fitted.messages import receive, send

DEADLINE_S = 120
_IDLE_S = 20.0  # a replay's next fit comes sooner than this, and a daemon's much later
_COMMAND = (sys.executable, "-P", "-m", "monitord.model.detectors.fitted.worker")
_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "JOBLIB_MULTIPROCESSING": "0"}


class FitError(Exception):
    pass


class Fitter:
    """One fit at a time. The worker starts with the first, and ends once it has been idle."""

    def __init__(
        self, command: tuple[str, ...] = _COMMAND, deadline_s: float = DEADLINE_S, idle_s: float = _IDLE_S
    ) -> None:
        self._command, self._deadline_s, self._idle_s = command, deadline_s, idle_s
        self._jobs: queue.SimpleQueue[tuple[Arrays, Future[Arrays]]] = queue.SimpleQueue()
        self.worker: subprocess.Popen[bytes] | None = None
        threading.Thread(target=self._serve, name="fitter", daemon=True).start()

    def submit(self, request: Arrays) -> Future[Arrays]:
        reply: Future[Arrays] = Future()
        self._jobs.put((request, reply))
        return reply

    def _serve(self) -> None:
        while True:
            try:
                request, reply = self._jobs.get(timeout=self._idle_s if self.worker else None)
            except queue.Empty:
                self._stop()
                continue
            try:
                reply.set_result(self._fit(request))
            except Exception as error:  # whatever it was, the caller must not be left waiting
                self._stop()
                reply.set_exception(error)

    def _fit(self, request: Arrays) -> Arrays:
        if self.worker is None or self.worker.poll() is not None:
            self._stop()
            self.worker = self._start()
        worker = self.worker
        assert worker.stdin and worker.stdout
        timer = threading.Timer(self._deadline_s, worker.kill)
        timer.daemon = True
        timer.start()
        try:
            send(worker.stdin, request)
            reply = receive(worker.stdout)
        except (EOFError, BrokenPipeError):
            status = worker.wait()
            raise FitError(f"the worker died or took over {self._deadline_s:g} s (status {status})") from None
        finally:
            timer.cancel()
        if "error" in reply:
            raise FitError(str(reply["error"]))
        return reply

    def _start(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # out of reach of Ctrl-C, which is ours to handle
        )

    def _stop(self) -> None:
        if self.worker:
            with suppress(BrokenPipeError), self.worker as worker:
                worker.kill()
            self.worker = None


@cache
def shared_fitter() -> Fitter:
    """All monitors share one, since each worker holds about 150 MiB."""
    return Fitter()


os.register_at_fork(after_in_child=shared_fitter.cache_clear)  # a child has no copy of the thread
