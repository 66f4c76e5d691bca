"""How replicas of monitord share an alert, so that it stands while any of them fires.

Alertmanager keeps the latest push of an alert, so one sender's resolution would end another's alert. Each
sender therefore reads the alert first, and adds its own name to an annotation or takes it out. Only the
sender that takes out the last name resolves the alert.
"""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

from msgspec.structs import replace

from monitord.outputs.alertmanager.api import Message

ANNOTATION = "firing_on"
_MOST_OTHERS = 7  # Names of dead senders must not pile up in an alert that never ends.


def _identity(labels: Mapping[str, str]) -> frozenset[tuple[str, str]]:
    return frozenset(label for label in labels.items() if label[1])  # Alertmanager drops empty labels.


def _naming(message: Message, senders: list[str]) -> Message:
    return replace(message, annotations=message.annotations | {ANNOTATION: " ".join(senders)})


class Claims:
    """Which senders fire each alert, as one Alertmanager last told."""

    def __init__(self, sender: str) -> None:
        self._sender = sender
        self._standing: dict[frozenset[tuple[str, str]], Message] = {}
        self.current = True  # Whether the latest attempt to read them worked.

    def read(self, standing: Iterable[Message]) -> None:
        self._standing, self.current = {_identity(message.labels): message for message in standing}, True

    def read_failed(self) -> None:
        """What was read before still counts, until those alerts would have run out."""
        now = datetime.now(UTC)
        self._standing = {key: message for key, message in self._standing.items() if message.ends_at > now}
        self.current = False

    def mine(self, labels: Mapping[str, str]) -> bool:
        return self._sender in self._senders(labels)

    def firing(self, message: Message) -> Message:
        return _naming(message, [*self._others(message.labels)[-_MOST_OTHERS:], self._sender])

    def resolved(self, message: Message) -> Message | None:
        """The resolution, unless others fire. Then their alert keeps its end, and runs out if they died."""
        if not (others := self._others(message.labels)):
            return message
        if self.current and self.mine(message.labels):
            return _naming(self._standing[_identity(message.labels)], others)
        return None

    def _senders(self, labels: Mapping[str, str]) -> list[str]:
        standing = self._standing.get(_identity(labels))
        return standing.annotations.get(ANNOTATION, "").split() if standing else []

    def _others(self, labels: Mapping[str, str]) -> list[str]:
        return [sender for sender in self._senders(labels) if sender != self._sender]
