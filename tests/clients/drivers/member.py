"""Members of a consumer group, each a Java consumer in a process of its own."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from drivers.background import Launcher, assignments


@dataclass(frozen=True)
class Membership:
    """A member's place in its group. Under KIP-848 the generation is the member's epoch."""

    member_id: str
    generation: int
    partitions: list[int]


class Member:
    """A consumer that commits all it reads. A `subscription` that starts with ^ is a regex."""

    def __init__(
        self, launcher: Launcher, bootstrap: str, subscription: str, settings: Mapping[str, str]
    ) -> None:
        words = assignments({"bootstrap.servers": bootstrap, **settings})
        self.process = launcher.java("GroupMember", subscription, *words)

    def membership(self) -> Membership:
        states = [Membership(*state) for state in self._events("membership")]
        return states[-1] if states else Membership("", -1, [])

    def reads(self) -> list[tuple[int, int]]:
        """The partition and offset of each record that it has been given since it started."""
        return [(partition, offset) for partition, offset in self._events("read")]

    def _events(self, kind: str) -> list[Any]:
        return [event[kind] for event in map(json.loads, self.process.output()) if kind in event]


def wait_until_shared(members: Sequence[Member], partitions: int) -> None:
    """Waits until each partition has one owner, and each member an equal share."""

    def is_shared() -> bool:
        shares = [member.membership().partitions for member in members]
        owned = sorted(partition for share in shares for partition in share)
        return owned == list(range(partitions)) and len(set(map(len, shares))) == 1

    members[0].process.wait_until(is_shared, "the members to share the partitions")
