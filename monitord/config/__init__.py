"""From YAML to frozen settings."""

from monitord.config.loader import load
from monitord.config.model import Config

__all__ = ["Config", "load"]
