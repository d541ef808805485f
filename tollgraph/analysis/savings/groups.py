"""Things that belong together, learnt a pair at a time."""

from collections.abc import Hashable


class Groups:
    def __init__(self) -> None:
        self._parents: dict[Hashable, Hashable] = {}

    def of(self, member: Hashable) -> Hashable:
        """One member that stands for its whole group."""
        parents = self._parents
        while (parent := parents.get(member, member)) != member:
            parents[member] = member = parents.get(parent, parent)
        return member

    def join(self, one: Hashable, other: Hashable) -> None:
        self._parents[self.of(one)] = self.of(other)
