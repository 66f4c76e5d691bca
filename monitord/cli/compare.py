"""`monitord compare`."""

from typing import TYPE_CHECKING, Annotated

from monitord.cli.inputs import Inputs, Json, option, takes_inputs
from monitord.cli.printing import aligned, as_json, progress_bar, verdict_cells

if TYPE_CHECKING:
    from monitord.offline.compare import Entry


@takes_inputs
def compare(
    inputs: Inputs,
    detector: Annotated[list[str] | None, option("NAME", "Only this detector; may be repeated.")] = None,
    json: Json = False,
) -> None:
    """Replay every detector on the same data."""
    from monitord.model.detectors import DETECTORS
    from monitord.offline import compare as comparing

    names = list(dict.fromkeys(detector or DETECTORS))
    entries: list[Entry] = []
    with inputs.open() as (table, plan, periods), progress_bar("Comparing") as advance:
        plans = {name: plan.with_detector(name) for name in names}
        for entry in comparing.compare(table.hold(table.chunks), plans, table.labelled, periods):
            entries.append(entry)
            advance(len(entries) / len(names))
    entries.sort(key=lambda entry: (bool(entry.refusal), -entry.measures.f1 if entry.measures else 0))
    print(as_json([entry.figures() for entry in entries]) if json else _table(entries, table.labelled))


def _table(entries: list["Entry"], labelled: bool) -> str:
    header = ["Detector", "Alerts", "Rows scored", "CPU per row"]
    header += ["Caught", "False pages", "A week", "F1"] if labelled else []
    return aligned(header, list(map(_row, entries)), right=range(1, len(header)))


def _row(entry: "Entry") -> list[str]:
    if entry.refusal:
        return [entry.detector, f"not run: {entry.refusal}"]
    row = [
        entry.detector,
        f"{entry.alerts:,}",
        f"{entry.scored_rows:,}",
        f"{entry.cpu_s_per_row * 1e6:,.0f} µs",
    ]
    return row + (verdict_cells(entry.measures) if entry.measures else [])
