"""`monitord tune`, in its two forms."""

import sys
from contextlib import ExitStack
from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from monitord.cli.inputs import Inputs, Json, option, print_notes, takes_inputs
from monitord.cli.printing import aligned, as_json, counted, moment, progress_bar, show, verdict_cells
from monitord.core.errors import UserError

if TYPE_CHECKING:
    from monitord.offline.textbook import Fitted
    from monitord.offline.threshold import Tuned

_PICTURE_FORMS = ("png", "svg", "pdf")
_MOST_FEATURES_LISTED = 20


class Search(StrEnum):
    EXACT = "exact"
    GRID = "grid"


@takes_inputs
def tune(
    inputs: Inputs,
    holdout: Annotated[
        float | None, option("SHARE", "With FILE, the last part, which is not tuned on. [default: 0.3]")
    ] = None,
    train: Annotated[Path | None, option("FILE", "Normal rows, to fit a Gaussian to.")] = None,
    validation: Annotated[Path | None, option("FILE", "Labelled rows, to choose ε on.")] = None,
    search: Annotated[
        Search | None, typer.Option(help="Every distinct cut, or 1,000 equal steps. [default: exact]")
    ] = None,
    plot: Annotated[Path | None, option("OUT.png", "With --train, draw the rows and the ε boundary.")] = None,
    write: Annotated[Path | None, option("OUT.yaml", "Write the tuned config here.")] = None,
    json: Json = False,
) -> None:
    """Choose a threshold from labelled data.

    With FILE or --from, replay a labelled history and scale the threshold by incident F1.
    With --train and --validation, fit a fixed Gaussian and choose ε by F1.
    """
    from monitord.offline.files import refuse_overlap

    refuse_overlap([*inputs.paths(), train, validation], [write, plot])
    if train or validation:
        if not (train and validation):
            raise UserError("--train and --validation go together")
        if inputs.file or inputs.since or inputs.step or inputs.labels or holdout is not None:
            raise UserError("FILE, --from, --step, --labels and --holdout do not go with --train")
        fitted = _fit(inputs, train, validation, search or Search.EXACT, plot, write)
        text = as_json(fitted.figures()) if json else _fit_summary(fitted)
    else:
        if search or plot:
            raise UserError("--search and --plot go with --train and --validation")
        tuned = _scale(inputs, 0.3 if holdout is None else holdout, write)
        text = as_json(tuned.figures()) if json else _scale_summary(tuned)
    show(text, beside=write)
    for path in filter(None, (write, plot)):
        print(f"Wrote {path}", file=sys.stderr)


def _fit(
    inputs: Inputs, train: Path, validation: Path, search: Search, plot: Path | None, write: Path | None
) -> "Fitted":
    from monitord.config.loader import load
    from monitord.engine.catalogue import Catalogue
    from monitord.offline.files import replacing
    from monitord.offline.tables.reader import open_table
    from monitord.offline.textbook import fit_and_search
    from monitord.offline.tuned_config import write_fixed

    if plot and (form := plot.suffix[1:].lower() or "png") not in _PICTURE_FORMS:
        raise UserError(f"--plot writes {', '.join(_PICTURE_FORMS)}; name the file so")
    if plot and not find_spec("matplotlib"):
        raise UserError("--plot needs matplotlib; in monitord's checkout, run: pip install '.[plot]'")
    config, options = load(inputs.config), inputs.read_options(needs_time=False)
    with open_table(train, options) as normal, open_table(validation, options) as labelled:
        fitted = fit_and_search(normal, labelled, search, Catalogue(config, config.describe))
    print_notes(normal)
    print_notes(labelled)
    with ExitStack() as stack:
        if plot:
            from monitord.offline.plot import draw

            draw(fitted, stack.enter_context(replacing(plot)), form)
        if write:
            write_fixed(fitted, config, inputs.config, write)
    return fitted


def _fit_summary(fitted: "Fitted") -> str:
    (keys, mean, variance), curve, best = fitted.model, fitted.curve, fitted.best
    rows = [
        [key, f"{mean[n]:.9g}", f"{variance[n]:.9g}"] for n, key in enumerate(keys[:_MOST_FEATURES_LISTED])
    ]
    if len(keys) > len(rows):
        rows.append([f"and {len(keys) - len(rows):,} more; --json lists them all"])
    return (
        f"{aligned(['Feature', 'Mean', 'Variance'], rows, right=[1, 2])}\n\n"
        f"epsilon {fitted.epsilon_text()} (log_epsilon {fitted.log_epsilon:.6f})\n"
        f"Validation: F1 {curve.f1[best]:.3f}, precision {curve.precision[best]:.3f}, "
        f"recall {curve.recall[best]:.3f}, on {counted(fitted.labels.size, 'row')} "
        f"of which {fitted.labels.sum():,} labelled 1.\n"
        f"Training: {fitted.flagged(fitted.train).sum():,} of {counted(len(fitted.train), 'row')} flagged."
    )


def _scale(inputs: Inputs, holdout: float, write: Path | None) -> "Tuned":
    from monitord.offline.threshold import scaled, tune_threshold
    from monitord.offline.tuned_config import write_scaled

    if not 0 < holdout < 1:
        raise UserError("--holdout is a share between 0 and 1, like 0.3")
    with inputs.open() as (table, plan, periods), progress_bar("Tuning") as advance:
        if not table.labelled:
            raise table.error("it has no label column; add one, or list the incidents with --labels FILE")
        plan.check_installed()
        tuned = tune_threshold(table.hold(table.chunks), plan, periods, holdout, advance)
    if write:
        write_scaled(scaled(plan.settings, tuned.best.scale), inputs.config, write)
    return tuned


def _scale_summary(tuned: "Tuned") -> str:
    before, best = tuned.before, tuned.best
    trials = [before] if best is before else [before, best]
    rows = [["earlier, tuned on", f"× {t.scale:g}", *verdict_cells(t.earlier)] for t in trials]
    rows += [["later, held out", f"× {t.scale:g}", *verdict_cells(t.later)] for t in trials]
    if best is before:
        advice = "Keep the threshold: no other did better on the earlier stretch."
    else:
        advice = f"Multiply the threshold by {best.scale:g} (the monitor setting threshold_scale)."
    if not best.later.outcomes:
        advice += "\nThe later stretch has no labelled incident, so it tests only for false pages."
    elif best.later.f1 < before.later.f1:
        advice += (
            "\nOn the later stretch that does worse than the present threshold, so it may not carry over."
        )
    header = ["Stretch", "Threshold", "Caught", "False pages", "A week", "Incident F1"]
    return (
        f"{aligned(header, rows, right=range(1, 6))}\n\n"
        f"The later stretch starts at {moment(tuned.split_time)} UTC.\n{advice}"
    )
