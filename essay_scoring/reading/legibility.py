"""Whether a reader can see a piece of text: one rule for every kind of file, and what it makes of CSS."""

import colorsys
import re
from dataclasses import dataclass, replace

Colour = tuple[float, ...]  # red, green and blue, each up to 255

HIDDEN_TEXT = "white, tiny or hidden text"
WHITE, BLACK = (255, 255, 255), (0, 0, 0)
LEAST_DIFFERENCE = 36  # between the ink and the paper, in the colour in which they differ most
SMALLEST_TYPE, USUAL_TYPE = 4.5, 12.0  # points
OFF_THE_PAGE = -700  # points
POINTS_IN = {"pt": 1, "px": 0.75, "": 0.75, "pc": 12, "in": 72, "cm": 28.3, "mm": 2.83, "rem": USUAL_TYPE}
NEARLY_WHITE = (
    "white snow ivory ghostwhite whitesmoke floralwhite mintcream azure aliceblue seashell honeydew linen oldlace "
    "lavenderblush lightyellow lightcyan cornsilk beige lavender gainsboro mistyrose"
)


def is_legible(ink: Colour | None, paper: Colour | None, points: float = USUAL_TYPE, opacity: float = 1.0) -> bool:
    """A colour that is not known, such as that of a picture behind the text, is taken to show."""
    difference = max(abs(a - b) for a, b in zip(ink, paper, strict=True)) if ink and paper else 255
    return points >= SMALLEST_TYPE and opacity * difference >= LEAST_DIFFERENCE


def hex_colour(text: str) -> Colour | None:
    return tuple(bytes.fromhex(text[-6:])) if re.fullmatch("#?[0-9a-fA-F]{6}", text) else None


def _numbers(text: str) -> list[tuple[float, str]]:
    return [(float(number), unit) for number, unit in re.findall(r"(-?(?:\d{1,9}(?:\.\d+)?|\.\d+))([a-z%]*)", text)]


def _css_colour(value: str) -> tuple[Colour | None, float]:
    """Return a colour, and how opaque it is."""
    if found := re.search(r"#([0-9a-f]{8}|[0-9a-f]{6}|[0-9a-f]{3,4})\b", value):
        channels = bytes.fromhex(found[1] if len(found[1]) > 4 else "".join(2 * digit for digit in found[1]))
        return tuple(channels[:3]), channels[3] / 255 if channels[3:] else 1.0
    found = re.search(r"(rgb|hsl)a?\(([^()]{0,80})\)", value)
    if found and len(numbers := _numbers(found[2])) >= 3:
        opacity = numbers[3][0] / (100 if numbers[3][1] else 1) if numbers[3:] else 1.0
        if found[1] == "rgb":
            return tuple(number * (2.55 if unit else 1) for number, unit in numbers[:3]), opacity
        (hue, _), (saturation, _), (lightness, _) = numbers[:3]
        return tuple(255 * x for x in colorsys.hls_to_rgb(hue / 360, lightness / 100, saturation / 100)), opacity
    words = set(value.split())
    if words & set(NEARLY_WHITE.split()):
        return WHITE, 1.0
    return BLACK if words & {"black", "windowtext"} else None, 0.0 if words & {"transparent", "none"} else 1.0


def _points(value: str, inherited: float) -> float | None:
    units = POINTS_IN | {"em": inherited, "%": inherited / 100}
    return next((number * units[unit] for number, unit in _numbers(value) if unit in units), None)


@dataclass(frozen=True)
class Look:
    """How an element of a web page is shown. It starts from the look of its parent."""

    ink: Colour | None = BLACK
    ink_opacity: float = 1.0
    paper: Colour | None = WHITE
    points: float = USUAL_TYPE
    opacity: float = 1.0
    is_visible: bool = True
    is_displayed: bool = True

    @property
    def shows(self) -> bool:
        is_there = self.is_visible and self.is_displayed
        return is_there and is_legible(self.ink, self.paper, self.points, self.opacity * self.ink_opacity)

    def inside(self, attributes: dict[str, str]) -> "Look":
        """Return the look of a child that has these attributes."""
        style = {"color": attributes.get("color", ""), "background": attributes.get("bgcolor", "")}
        for declaration in attributes.get("style", "").replace("!important", "").split(";"):
            name, _, value = (part.strip() for part in declaration.lower().partition(":"))
            style[re.sub("^background-(color|image)$", "background", name)] = value
        look = self._coloured(style["color"].lower(), style["background"].lower())
        size = style.get("font-size") or "".join(re.findall(r"[\d.]{1,9}(?:p[xt]|r?em|%)", style.get("font", ""))[:1])
        points = _points(size, self.points)
        opacity = [number / (100 if unit else 1) for number, unit in _numbers(style.get("opacity", "1"))]
        visibility = style.get("visibility", "visible" if self.is_visible else "hidden")
        return replace(
            look,
            points=(USUAL_TYPE if size else self.points) if points is None else points,
            opacity=self.opacity * (opacity[0] if opacity else 1),
            is_visible=visibility not in ("hidden", "collapse"),
            is_displayed=self.is_displayed and "hidden" not in attributes and not _is_put_away(style),
        )

    def _coloured(self, ink: str, paper: str) -> "Look":
        look = self
        if ink and ink not in ("inherit", "currentcolor", "unset"):
            colour, opacity = _css_colour(ink)
            look = replace(look, ink=colour, ink_opacity=opacity)
        if paper and paper not in ("inherit", "initial", "unset"):
            colour, opacity = _css_colour(paper)
            is_pictured = "url(" in paper or "gradient(" in paper
            if is_pictured or opacity > 0.5:
                look = replace(look, paper=None if is_pictured else colour)
        return look


def _is_put_away(style: dict[str, str]) -> bool:
    """Tell whether an element is taken out, moved off the page, or cut to nothing."""
    offsets = (_points(style.get(name, ""), USUAL_TYPE) for name in ("left", "top", "text-indent", "margin-left"))
    sizes = (_points(style.get(name, ""), USUAL_TYPE) for name in ("height", "width", "max-height", "max-width"))
    is_cut = style.get("overflow") in ("hidden", "clip") and any(size is not None and size < 2 for size in sizes)
    return style.get("display") == "none" or is_cut or any((offset or 0) < OFF_THE_PAGE for offset in offsets)
