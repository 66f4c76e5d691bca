"""Named arrays over a pipe: a length, then an `.npz` file, which holds no pickle."""

import io
from typing import IO

import numpy as np

from monitord.core.slots import Arrays

_LENGTH_BYTES = 4


def send(pipe: IO[bytes], arrays: Arrays) -> None:
    body = io.BytesIO()
    np.savez(body, **arrays)  # type: ignore[arg-type]
    pipe.write(body.tell().to_bytes(_LENGTH_BYTES) + body.getvalue())
    pipe.flush()


def receive(pipe: IO[bytes]) -> Arrays:
    """Raises `EOFError` when the other end has gone."""
    length = int.from_bytes(pipe.read(_LENGTH_BYTES))
    body = pipe.read(length)
    if not length or len(body) < length:
        raise EOFError
    with np.load(io.BytesIO(body), allow_pickle=False) as file:
        return dict(file)
