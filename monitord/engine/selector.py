"""Picks groups by their labels, as `--group` does."""

from collections.abc import Collection, Mapping

from monitord.core.keys import split_key

Selector = Mapping[str, str | Collection[str]]
"""By label, the value that a group must have, or the values of which it must have one."""


def choices(selector: Selector) -> dict[str, list[str]]:
    return {label: [value] if isinstance(value, str) else list(value) for label, value in selector.items()}


def selects(selector: Selector, key: str) -> bool:
    """Whether the group with this key is one of those picked.

    >>> [selects({"pod": ["a", "b"], "zone": "eu"}, f'{{pod="{pod}",zone="eu"}}') for pod in "abc"]
    [True, True, False]
    """
    labels = split_key(key)[1] if selector else {}
    return all(labels.get(label) in values for label, values in choices(selector).items())
