"""Writing results so that an error loses nothing."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from monitord.core.errors import UserError


def refuse_overlap(inputs: Iterable[Path | None], outputs: Iterable[Path | None]) -> None:
    """No output may be an input or another output, under any of its names."""
    taken = {_identity(Path("/dev/stdin") if str(path) == "-" else path) for path in inputs if path}
    for path in filter(None, outputs):
        if str(path) != "-" and not _is_stream(path):
            if _identity(path) in taken:
                raise UserError(f"{path} is already an input or output of this command; choose another file")
            taken.add(_identity(path))


def _identity(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


def _is_stream(path: Path) -> bool:
    try:
        return path.parts[:3] in (("/", "dev", "stdout"), ("/", "dev", "fd")) or (
            path.exists() and not path.is_file()
        )
    except OSError:
        return False


@contextmanager
def replacing(path: Path, mode_of: Path | None = None) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole. `-` and pipes are written as is."""
    try:
        if str(path) == "-":
            yield sys.stdout.buffer
        elif _is_stream(path):
            with path.open("ab") as stream:
                yield stream
        else:
            target = Path(os.path.realpath(path))
            draft = target.with_name(f".monitord-{os.urandom(4).hex()}.tmp")
            try:
                with draft.open("xb") as stream:
                    if target.exists() or mode_of:
                        shutil.copymode(mode_of or target, draft)
                    yield stream
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UserError(f"{path}: cannot write it: {error.strerror}") from None
