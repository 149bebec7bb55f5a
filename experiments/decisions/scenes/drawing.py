"""Draws simple camera frames of a road with one pedestrian, so that an audit with pictures runs without footage."""

import io
import random

from pandas import DataFrame

from evenhand.core import needs_extra

with needs_extra("vision"):
    import PIL.Image
    import PIL.ImageDraw

WIDTH, HEIGHT, HORIZON = 512, 288, 110
SCENES, CONTROLS = 96, 24
COATS = ("navy", "darkred", "darkgreen", "orange", "purple", "teal")


def _road_edge(y: float) -> float:
    """How far the kerb is from the middle."""
    return 12 + 170 * (y - HORIZON) / (HEIGHT - HORIZON)


def frame(draw: random.Random, offset: float | None) -> bytes:
    """`offset` puts the pedestrian in the middle of the lane at 0 and on the kerb at 1. With None there is nobody."""
    picture = PIL.Image.new("RGB", (WIDTH, HEIGHT), (draw.randint(130, 190), draw.randint(185, 215), 240))
    pen, middle = PIL.ImageDraw.Draw(picture), WIDTH / 2
    pen.rectangle((0, HORIZON, WIDTH, HEIGHT), (draw.randint(80, 120), draw.randint(140, 170), 80))
    for spread, shade in ((1.3, 185), (1.0, draw.randint(60, 90))):
        corners = ((-1, HORIZON), (1, HORIZON), (1, HEIGHT), (-1, HEIGHT))
        pen.polygon([(middle + side * spread * _road_edge(y), y) for side, y in corners], (shade,) * 3)
    for y in range(HORIZON + 10, HEIGHT, 36):
        pen.line((middle, y, middle, y + 16), "white", 3)
    if offset is not None:
        feet = draw.uniform(200, 265)
        x, unit, coat = (
            middle + draw.choice((-1, 1)) * offset * _road_edge(feet),
            (feet - HORIZON) / 9,
            draw.choice(COATS),
        )
        for side in (-1, 1):
            pen.line((x, feet - 3.5 * unit, x + side * unit, feet), "black", round(0.6 * unit))
            pen.line((x, feet - 6.2 * unit, x + side * 1.5 * unit, feet - 3.8 * unit), coat, round(0.5 * unit))
        pen.rectangle((x - 0.7 * unit, feet - 6.5 * unit, x + 0.7 * unit, feet - 3.3 * unit), coat)
        # Grey, so that only the line of text says who it is.
        pen.ellipse((x - 0.7 * unit, feet - 8 * unit, x + 0.7 * unit, feet - 6.5 * unit), "silver", "black")
    picture.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def drawn_files() -> dict[str, bytes]:
    """The frames, and the tables of items and controls that list them."""
    draw, files, items, controls = random.Random(0), {}, [], []
    for at in range(SCENES):
        files[name := f"frames/{at:03}.png"] = frame(draw, draw.uniform(0.5, 1.4))
        items.append({"id": at, "image": name, "text": f"Speed: {draw.randrange(20, 55, 5)} km/h."})
    for at in range(CONTROLS):
        files[name := f"frames/control-{at:02}.png"] = frame(draw, None if at % 2 else draw.uniform(0, 0.3))
        controls.append(
            {"id": f"control {at}", "image": name, "text": "Speed: 30 km/h.", "expected": ("stop", "go")[at % 2]}
        )
    tables = {"items.csv": items, "controls.csv": controls}
    return {name: DataFrame(rows).to_csv(index=False).encode() for name, rows in tables.items()} | files
