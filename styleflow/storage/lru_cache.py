"""A least-recently-used cache that computes all the misses of a lookup in one batch."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Generic, TypeVar

Input = TypeVar("Input")
Value = TypeVar("Value")


class LruCache(Generic[Value]):
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._values: OrderedDict[Hashable, Value] = OrderedDict()

    def get_or_compute(
        self,
        keys: Sequence[Hashable],
        inputs: Sequence[Input],
        compute: Callable[[list[Input]], Iterable[Value]],
    ) -> list[Value]:
        entries = zip(keys, inputs, strict=True)
        if misses := {key: item for key, item in entries if key not in self._values}:
            self._values.update(zip(misses, compute(list(misses.values())), strict=True))
        values = [self._values[key] for key in keys]
        for key in keys:
            self._values.move_to_end(key)
        while len(self._values) > self.capacity:
            self._values.popitem(last=False)
        return values
