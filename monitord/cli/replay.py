"""`monitord replay`."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from monitord.cli.inputs import Inputs, Json, option, takes_inputs
from monitord.cli.printing import aligned, as_json, counted, moment, progress_bar, show, span

if TYPE_CHECKING:
    from monitord.alerting.events import Incident
    from monitord.offline.measures import Measures
    from monitord.offline.replay import Observer, Replayed

_MOST_LISTED = 100


@takes_inputs
def replay(
    inputs: Inputs,
    detector: Annotated[str | None, option("NAME", "Use this detector in every monitor.")] = None,
    output: Annotated[
        Path | None,
        option("OUT.csv", "Write each row's score and verdict here; - is standard output.", "--output", "-o"),
    ] = None,
    report: Annotated[Path | None, option("OUT.html", "Write a page with charts of what fired here.")] = None,
    json: Json = False,
) -> None:
    """Show what would have fired on recorded data."""
    from monitord.offline import replay as replaying
    from monitord.offline.files import refuse_overlap, replacing
    from monitord.offline.measures import Tally
    from monitord.offline.scores import ScoreWriter
    from monitord.offline.units import with_units_by_series

    refuse_overlap(inputs.paths(), [output, report])
    with ExitStack() as stack:
        table, plan, periods = stack.enter_context(inputs.open())
        plan = plan.with_detector(detector) if detector else plan
        plan.check_installed()
        plan = with_units_by_series(plan, table)
        tally = Tally()
        observers: list[Observer] = [tally] if table.labelled else []
        if output:
            observers.append(ScoreWriter(stack.enter_context(replacing(output)), table.newest_first))
        if report:
            from monitord.offline.report import Report

            page, drawing = stack.enter_context(replacing(report)), Report()
            observers.append(drawing)
        with progress_bar("Replaying") as advance:
            observers.append(replaying.Progress(lambda: advance(table.progress())))
            result = replaying.replay(table.chunks, plan.settings, plan.describe, observers)
        if result.engine.refused_series:
            table.note(
                f"{result.engine.refused_series:,} series were not judged; raise max_series in the config"
            )
        if not result.scored_rows:
            needed = min(monitor.warmup_samples for monitor in plan.settings.monitors.values())
            table.note(f"a series is judged after {needed:,} samples; export a longer time or a finer step")
        if result.unordered_rows:
            table.note(
                f"time goes back at {counted(result.unordered_rows, 'row')}; rows are judged in file order. "
                "If they are of several series, add --series-columns"
            )
        measures = tally.measures(result, periods) if table.labelled else None
        if report:
            page.write(drawing.render(table, result, measures))
    text = as_json(_figures(result, measures)) if json else _summary(result, measures)
    show(text, beside=report if str(report) in ("-", "/dev/stdout") else output)


def _figures(result: "Replayed", measures: "Measures | None") -> dict[str, object]:
    return {
        "rows": result.rows,
        "scored_rows": result.scored_rows,
        "anomalous_rows": result.anomalous_rows,
        "alerts": result.incidents,
        "measures": measures and measures.figures(),
        "labelled_incidents": measures and [outcome.figures() for outcome in measures.outcomes],
    }


def _summary(result: "Replayed", measures: "Measures | None") -> str:
    parts = [
        f"{counted(result.rows, 'row')} from {moment(result.first_time)} to {moment(result.last_time)} UTC: "
        f"{result.scored_rows:,} scored, {result.anomalous_rows:,} anomalous, "
        f"{counted(len(result.incidents), 'alert')}."
    ]
    if not result.scored_rows:
        parts[0] += "\nNo row was judged: the monitors were still learning when the rows ended."
    if result.incidents:
        parts.append(_alerts(result.incidents, result.last_time))
    if measures:
        parts += _labelled(measures)
    return "\n\n".join(parts)


def _alerts(incidents: list["Incident"], last_time: float) -> str:
    strongest = sorted(incidents, key=lambda incident: -incident.peak_score)[:_MOST_LISTED]
    rows = [
        [
            moment(incident.started_at),
            span(max((incident.ended_at or last_time) - incident.started_at, 0)),
            incident.monitor + incident.group,
            f"{incident.peak_score:.{'1f' if incident.peak_score < 1e4 else '1e'}}",
            incident.reason or "still firing",
            incident.describe(),
        ]
        for incident in sorted(strongest, key=lambda incident: incident.id)
    ]
    if weaker := len(incidents) - len(rows):
        rows.append([f"and {weaker:,} weaker; --json lists them all"])
    return aligned(["Fired (UTC)", "Lasted", "Monitor", "Peak", "End", "At the peak"], rows, right=[1, 3])


def _labelled(measures: "Measures") -> list[str]:
    total, weekly = len(measures.outcomes), measures.false_pages_per_week
    if weekly is None:
        pages = "no normal row to count false pages on"
    else:
        pages = f"{counted(measures.false_pages, 'false page')} ({weekly:.1f} a week)"
    if not total:
        return ["No row is labelled." if weekly is None else f"No row is labelled as an incident: {pages}."]
    scoped = any(any(outcome.scope) for outcome in measures.outcomes)
    rows = [
        [moment(o.start), span(o.end - o.start), *["".join(o.scope) or "any"] * scoped, o.result]
        + (["", ""] if o.delay_s is None else [span(o.delay_s), f"{o.covered:.0%}"])
        for o in measures.outcomes[:_MOST_LISTED]
    ]
    if total > len(rows):
        rows.append([f"and {total - len(rows):,} later; --json lists them all"])
    header = ["Labelled (UTC)", "Lasted", *["Monitor"] * scoped, "Result", "Delay", "Covered"]
    already = measures.counted("already firing")
    return [
        aligned(header, rows, right=[1, 3 + scoped, 4 + scoped]),
        f"Caught {measures.caught} of {counted(total, 'labelled incident')}, "
        + (f"was already firing for {already}, " if already else "")
        + f"missed {measures.counted('missed')}, with {pages}. Incident F1 {measures.f1:.2f}.",
    ]
