"""How unlikely a point is."""

from typing import get_args

from monitord.model.detectors.adaptive.detector import AdaptiveSettings
from monitord.model.detectors.base import DetectorSettings
from monitord.model.detectors.dbscan import DbscanSettings
from monitord.model.detectors.gaussian import GaussianSettings
from monitord.model.detectors.grubbs import GrubbsSettings
from monitord.model.detectors.iqr import IqrSettings
from monitord.model.detectors.isolation_forest import IsolationForestSettings
from monitord.model.detectors.lof import LofSettings
from monitord.model.detectors.mad import MadSettings
from monitord.model.detectors.mahalanobis import MahalanobisSettings
from monitord.model.detectors.one_class_svm import OneClassSvmSettings
from monitord.model.detectors.zscore import ZScoreSettings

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
