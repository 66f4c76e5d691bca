"""What each series is expected to be."""

from monitord.baselines.fixed import FixedSettings
from monitord.baselines.rolling import RollingSettings
from monitord.baselines.seasonal import SeasonalSettings

AnyBaseline = SeasonalSettings | RollingSettings | FixedSettings
