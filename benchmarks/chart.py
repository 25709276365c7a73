"""The one chart: calls a second, as an SVG that reads well on light and dark pages."""

_ROW, _LEFT, _BAR = 34, 250, 380


def bars(rates: dict[str, float]) -> str:
    """The first bar is the peer's."""
    rows = []
    for number, (label, rate) in enumerate(rates.items()):
        top, width = 10 + number * _ROW, _BAR * rate / max(rates.values())
        colour = "#3b82c4" if number else "#9aa0a6"
        rows += [
            f'<text x="{_LEFT - 10}" y="{top + 17}" text-anchor="end">{label}</text>',
            f'<rect x="{_LEFT}" y="{top}" width="{width:.0f}" height="24" rx="3" fill="{colour}"/>',
            f'<text x="{_LEFT + width + 8:.0f}" y="{top + 17}">{rate:,.0f} calls/s</text>',
        ]
    size = f'viewBox="0 0 {_LEFT + _BAR + 110} {10 + len(rates) * _ROW}" width="{_LEFT + _BAR + 110}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="14" fill="#7a828a">'
    return "\n".join([head, *rows, "</svg>\n"])
