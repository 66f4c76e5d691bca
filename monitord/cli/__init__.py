"""Arguments and printing.

Command modules import nothing heavy at the top, so that `monitord --help` and shell completion stay quick.
"""

import atexit
import gc
import os
import sys

from monitord.cli import launch
from monitord.core.errors import UserError
from monitord.outputs.terminal import escape_unencodable_output

_BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def main() -> None:
    # Waking a thread pool costs far more than the small products that we ask of it.
    for name in _BLAS_THREADS:
        os.environ.setdefault(name, "1")
    escape_unencodable_output()
    try:
        if launch.HANDOVER in os.environ:
            launch.resume()
            return
        # A command is short, and most of its objects are modules that live to the end. Searching them for
        # garbage, while they load and again on exit, would be a large part of its start-up.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        from monitord.cli.app import app

        try:
            app(prog_name="monitord")
        finally:
            sys.stdout.flush()
    except UserError as error:
        print(f"monitord: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        # The interpreter flushes once more on exit, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
