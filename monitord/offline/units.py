"""Units for columns that share a name and differ in their labels."""

from msgspec.structs import replace

from monitord.engine.settings import SeriesSettings
from monitord.offline.plan import Plan
from monitord.offline.tables.table import Table


def with_units_by_series(plan: Plan, table: Table) -> Plan:
    """A plan knows one unit for each name. A column whose cells have another gets it as a series' setting."""
    names = {key.partition("{")[0] for key in table.units}
    own = {
        key: SeriesSettings(unit=table.units.get(key, ""))
        for key in table.keys
        if (name := key.partition("{")[0]) in names
        and table.units.get(key, "") != plan.describe(name).traits.unit
    }
    # Later settings win, so the config's come last.
    series = dict(sorted(own.items())) | {
        glob: replace(given, unit=own[glob].unit) if glob in own and given.unit is None else given
        for glob, given in plan.settings.series.items()
    }
    return plan._replace(settings=replace(plan.settings, series=series))
