"""How unlikely a point is."""

from typing import get_args

from monitord.detectors.base import DetectorSettings
from monitord.detectors.gaussian import GaussianSettings
from monitord.detectors.zscore import ZScoreSettings

AnyDetector = GaussianSettings | ZScoreSettings

DETECTORS: dict[str, type[DetectorSettings]] = {
    str(settings.__struct_config__.tag): settings for settings in get_args(AnyDetector)
}
