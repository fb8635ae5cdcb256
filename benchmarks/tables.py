"""Figures as Markdown."""


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 9.95 else f"{value:.1f}" if value >= 0.995 else f"{value:.2f}"


def milliseconds(seconds: float) -> str:
    return f"{figure(1000 * seconds)} ms"


def megabytes(size_bytes: float) -> str:
    return f"{figure(size_bytes / 1e6)} MB"


def versus(ratio: float) -> str:
    return f"**{figure(ratio)}×**"


def table(titles: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (titles, ["---"] * len(titles), *rows))
