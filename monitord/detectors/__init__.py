"""How unlikely a point is."""

from typing import get_args

from monitord.detectors.adaptive import AdaptiveSettings
from monitord.detectors.base import DetectorSettings
from monitord.detectors.dbscan import DbscanSettings
from monitord.detectors.gaussian import GaussianSettings
from monitord.detectors.grubbs import GrubbsSettings
from monitord.detectors.iqr import IqrSettings
from monitord.detectors.isolation_forest import IsolationForestSettings
from monitord.detectors.lof import LofSettings
from monitord.detectors.mad import MadSettings
from monitord.detectors.mahalanobis import MahalanobisSettings
from monitord.detectors.one_class_svm import OneClassSvmSettings
from monitord.detectors.zscore import ZScoreSettings

AnyDetector = (
    AdaptiveSettings
    | GaussianSettings
    | ZScoreSettings
    | MadSettings
    | IqrSettings
    | GrubbsSettings
    | MahalanobisSettings
    | IsolationForestSettings
    | OneClassSvmSettings
    | LofSettings
    | DbscanSettings
)

DETECTORS: dict[str, type[DetectorSettings]] = {
    str(settings.__struct_config__.tag): settings for settings in get_args(AnyDetector)
}
