"""What to replay with: a config, or the daemon's defaults."""

from typing import NamedTuple

from msgspec.structs import replace

from monitord.config.model import Config
from monitord.core.errors import UserError
from monitord.engine.catalogue import Catalogue, Describe, Origin
from monitord.model.baselines.fixed import FixedSettings
from monitord.model.detectors import DETECTORS
from monitord.offline.tables.table import Table, listed
from monitord.sources.conventions import infer_traits


class Plan(NamedTuple):
    settings: Config
    describe: Describe

    def with_detector(self, name: str) -> "Plan":
        """A monitor that has this detector already keeps its settings for it."""
        if name not in DETECTORS:
            raise UserError(f"there is no detector {name!r}; there are: {', '.join(DETECTORS)}")
        monitors = {
            key: m if isinstance(m.detector, DETECTORS[name]) else replace(m, detector=DETECTORS[name]())
            for key, m in self.settings.monitors.items()
        }
        return self._replace(settings=replace(self.settings, monitors=monitors))

    def with_units(self, table: Table) -> "Plan":
        """Explain series in the units that the table's cells carry, else in those that end their names."""
        units = {key.partition("{")[0]: unit for key, unit in table.units.items()}

        def describe(name: str) -> Origin:
            origin = self.describe(name)
            # Only the unit. A column's name implies no direction and no limit, unless it is a source's.
            unit = units.get(name) or origin.traits.unit or infer_traits(name).unit
            return origin._replace(traits=replace(origin.traits, unit=unit))

        return self._replace(describe=describe)

    def check_installed(self) -> None:
        for monitor in self.settings.monitors.values():
            monitor.detector.check_installed()

    def needs_time(self) -> bool:
        """A fixed baseline has no seasons, so it can judge the files that it was tuned on."""
        return not all(isinstance(m.baseline, FixedSettings) for m in self.settings.monitors.values())

    def check_columns(self, table: Table) -> None:
        """A monitor with nothing to watch would look like one that found nothing."""
        catalogue = Catalogue(self.settings, self.describe)
        fed = {name for key in table.keys for name in catalogue.entry(key).monitors}
        if not fed:
            globs = [glob for monitor in self.settings.monitors.values() for glob in monitor.series]
            raise table.error(f"the monitors watch {listed(globs)}, and its columns are {listed(table.keys)}")
        if idle := [name for name in self.settings.monitors if name not in fed]:
            table.note(f"no column is among the series of the monitor {listed(idle)}")
