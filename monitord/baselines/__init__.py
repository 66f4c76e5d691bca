"""What each series is expected to be."""

from monitord.baselines.fixed import FixedSettings
from monitord.baselines.rolling import RollingSettings

AnyBaseline = RollingSettings | FixedSettings
