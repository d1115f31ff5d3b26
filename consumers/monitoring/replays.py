"""Tells what has been counted before. After a crash a worker does some work again, but its figures have kept it."""

from collections.abc import Sequence

from msgspec import Struct


class Replays(Struct, dict=True):
    """Each stream is counted in the order of its positions. A new topic or journal repeats them, at later times."""

    reached: dict[str, tuple[int, int]] = {}  # by stream, the position and the time

    def __post_init__(self) -> None:
        self.rewind()

    def rewind(self) -> None:
        """The worker has gone back, so all that was counted until now may come again."""
        self._counted = dict(self.reached)

    def repeats(self, stream: str, positions: Sequence[int], timestamps: Sequence[int]) -> int:
        """Note some rows. Returns how many of them, from the first, were counted before the worker went back."""
        count = 0
        if stream in self._counted:
            position, time = self._counted[stream]
            while count < len(positions) and positions[count] <= position and timestamps[count] <= time:
                count += 1
        position, time = self.reached.get(stream, (positions[-1], timestamps[-1]))
        self.reached[stream] = max(position, positions[-1]), max(time, max(timestamps))
        return count
