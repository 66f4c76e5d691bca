"""The latency quantiles that sources give, and their names."""

DEFAULT_QUANTILES = (0.5, 0.95, 0.99)


def quantile_name(quantile: float) -> str:
    """
    >>> [quantile_name(quantile) for quantile in (0.05, 0.5, 0.99, 0.999)]
    ['p05', 'p50', 'p99', 'p999']
    """
    return "p" + f"{quantile:.12f}"[2:].rstrip("0").ljust(2, "0")
