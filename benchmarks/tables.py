"""Results as Markdown tables, whose last column says whether a target is met and whether a peer wins."""

from collections.abc import Iterator
from dataclasses import dataclass, field

MISSED, PEER_WINS = "**missed**", "**peer wins**"
RATIO = ("ratio", "target", "")  # the columns that `speed_up` fills


@dataclass
class Table:
    title: str
    columns: tuple[str, ...]
    rows: list[tuple[object, ...]] = field(default_factory=list)

    def add(self, *cells: object) -> None:
        if len(cells) != len(self.columns):
            raise ValueError(f"{self.title}: {len(cells)} cells for {len(self.columns)} columns")
        self.rows.append(cells)

    def __str__(self) -> str:
        lines = [self.columns, ("---",) * len(self.columns), *self.rows]
        return f"**{self.title}**\n\n" + "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)


def verdict(met: bool | None = None, *, peer_wins: bool = False) -> str:
    """`met` is None where there is no target."""
    words = [] if met is None else ["met" if met else MISSED]
    return ", ".join(words + [PEER_WINS] * peer_wins)


def microseconds(seconds: float, rows: int) -> str:
    return f"{1e6 * seconds / rows:,.1f}"


def speed_up(ratio: float, target: float | None = None) -> tuple[str, str, str]:
    """The last three cells of a row that compares speeds: the ratio, its target and the verdict."""
    shown = f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.2f}x"
    if target is None:
        return shown, "", verdict(peer_wins=ratio < 1)
    return shown, f"{target:g}x", verdict(ratio >= target, peer_wins=ratio < 1)


def rows_marked(markdown: str, mark: str) -> Iterator[str]:
    """A list item for each table row whose verdict has the mark."""
    title = ""
    columns: list[str] = []
    for line in markdown.splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if not line.startswith("|"):
            title, columns = line.strip("*") or title, []
        elif not columns:
            columns = cells
        elif mark in cells[-1]:
            figures = (f"{column} {cell}" for column, cell in zip(columns[1:-1], cells[1:-1], strict=True) if cell)
            yield f"- {title}. **{cells[0]}**: {'; '.join(figures)}."
