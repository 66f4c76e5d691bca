"""The table of commands. A command is a plain function in its group's module, and one line here."""

from typing import Annotated

import typer

from monitord import __version__
from monitord.cli import compare, control, demo, replay, run, shipped, tune

app = typer.Typer(
    rich_markup_mode=None,  # importing rich would double the time that --help takes
    pretty_exceptions_enable=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"monitord {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """An anomaly monitor for Prometheus users."""


# Commands, in the order of the help: app.command()(module.function)
app.command()(run.run)
app.command()(run.check)
app.command()(replay.replay)
app.command()(tune.tune)
app.command()(compare.compare)
app.command()(demo.demo)
app.command()(control.status)
app.command()(control.accept)
app.command()(control.reset)
app.command()(control.mute)
app.command()(control.label)
app.command("print")(shipped.print_file)
