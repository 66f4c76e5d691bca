"""`monitord demo`."""

from typing import Annotated

from typer import Option


def demo(
    port: Annotated[
        int, Option(min=0, max=65535, metavar="PORT", help="Of the status page; 0 is any free one.")
    ] = 0,
    once: Annotated[bool, Option("--once", help="Stop when the first alert has resolved.")] = False,
) -> None:
    """Watch a small local service, break it, and see the alert."""
    from monitord.demo import show
    from monitord.outputs.journal import log_to_stderr

    log_to_stderr()
    show.run(port, once)
