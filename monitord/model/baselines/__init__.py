"""What each series is expected to be."""

from monitord.model.baselines.fixed import FixedSettings
from monitord.model.baselines.rolling import RollingSettings
from monitord.model.baselines.seasonal import SeasonalSettings

AnyBaseline = SeasonalSettings | RollingSettings | FixedSettings
