"""Simple outdoor scenes, drawn at random, whose true tags are known."""

import numpy as np
from PIL import Image, ImageDraw

TAGS = (
    *("boat", "building", "car", "cloud", "mountain", "person"),
    *("road", "snow", "sun", "tree", "water"),
)

# Shapes are placed on a 100 × 75 grid, drawn large and then reduced, which smooths their edges.
_WIDTH, _HEIGHT, _ZOOM, _SIZE = 100, 75, 8, (320, 240)


def draw_scene(rng):
    """Return a picture and the set of things in it."""
    scene = _Scene(rng)
    scene.draw(rng.choice(["street", "mountains", "shore"]))
    return scene.picture.resize(_SIZE, Image.Resampling.LANCZOS), scene.tags


class _Scene:
    def __init__(self, rng):
        self.rng, self.tags = rng, set()
        self.picture = Image.new("RGB", (_WIDTH * _ZOOM, _HEIGHT * _ZOOM))
        self.pen = ImageDraw.Draw(self.picture)
        self.horizon = rng.uniform(42, 48)

    def draw(self, place):
        self.box(0, 0, _WIDTH, _HEIGHT, self.near(160, 203, 235))
        self.perhaps("sun", 0.35, self.sun)
        self.perhaps("cloud", 0.4, self.clouds)
        self.perhaps("mountain", 1 if place == "mountains" else 0.15, self.mountains)
        self.box(0, self.horizon, _WIDTH, _HEIGHT, self.near(128, 176, 98))
        # Each thing in front has a third of the picture to itself, so none hides another.
        self.spots = list(self.rng.permutation([17, 50, 83]) + self.rng.uniform(-4, 4, 3))
        self.perhaps("building", 0.85 if place == "street" else 0.1, self.buildings)
        self.perhaps("tree", 0.45, self.tree)
        if place == "shore":
            self.perhaps("water", 1, self.water)
            self.perhaps("boat", 0.6, self.boat)
        elif self.perhaps("road", 1 if place == "street" else 0.25, self.road):
            self.perhaps("car", 0.6, self.car)
        self.perhaps("person", 0.35, self.person)

    def perhaps(self, tag, chance, draw):
        if self.rng.random() < chance:
            self.tags.add(tag)
            draw()
        return tag in self.tags

    def sun(self):
        self.disc(self.rng.uniform(8, 92), self.rng.uniform(6, 10), 5.5, self.near(255, 214, 70))

    def clouds(self):
        for x in self.rng.uniform(8, 92, 2):
            y = self.rng.uniform(11, 16)
            for shift, radius in ((-6, 3), (-2, 4.5), (3, 4), (7, 2.8)):
                self.disc(x + shift, y - radius / 3, radius, "white")

    def mountains(self):
        has_snow = self.perhaps("snow", 0.5, lambda: None)
        for x in np.array([15, 85, 50]) + self.rng.uniform(-8, 8, 3):
            top, base, half = self.rng.uniform(15, 24), self.horizon + 1, self.rng.uniform(24, 32)
            self.shape([x - half, base, x, top, x + half, base], self.near(112, 114, 128))
            if has_snow:
                line, side = top + 0.4 * (base - top), 0.4 * half
                edge = [x + side, line, x + side / 3, line - 2, x, line + 1, x - side / 2, line - 2]
                self.shape([x - side, line, x, top, *edge], "#f6f8fb")

    def buildings(self):
        for x in self.rng.choice(np.arange(2, 85, 20), self.rng.integers(1, 5), replace=False):
            floors = self.rng.integers(3, 6)
            top = self.horizon - 5 * floors
            self.box(x, top, x + 17, self.horizon + 3, self.near(176, 140, 124, spread=30))
            for floor, bay in np.ndindex(floors, 3):
                left, upper = x + 2 + 5 * bay, top + 2 + 5 * floor
                self.box(left, upper, left + 3, upper + 3, "#36465a")

    def tree(self):
        x, y, green = self.spots.pop(), self.horizon + 8, self.near(44, 116, 62)
        self.box(x - 1.2, y - 13, x + 1.2, y, "#6b4a2f")
        for across, up, radius in ((0, 20, 6), (-4.5, 15, 5), (4.5, 15, 5)):
            self.disc(x + across, y - up, radius, green)

    def road(self):
        self.box(0, 59, _WIDTH, 73, self.near(84, 86, 92, spread=6))
        for x in np.arange(-self.rng.uniform(0, 14), _WIDTH, 14):
            self.box(x, 65.6, x + 7, 66.4, "white")

    def car(self):
        x, paint = self.spots.pop(), self.near(150, 110, 130, spread=100)
        self.shape([x - 8, 62, x - 5, 56, x + 4, 56, x + 8, 62], paint)
        self.shape([x - 6, 61, x - 4.3, 57.2, x + 3.4, 57.2, x + 6, 61], "#d6ebf5")
        self.box(x - 12, 61.5, x + 12, 67, paint)
        for wheel in (x - 7, x + 7):
            self.disc(wheel, 67, 2.8, "#1c1c1c")
            self.disc(wheel, 67, 1.2, "#bbbbbb")

    def water(self):
        self.box(0, 59, _WIDTH, _HEIGHT, self.near(58, 128, 190))
        for x, y in self.rng.uniform((0, 61), (_WIDTH, 74), (12, 2)):
            self.box(x, y, x + 6, y + 0.4, "#b5d8f0")

    def boat(self):
        x, paint = self.spots.pop(), self.near(150, 80, 60, spread=40)
        self.shape([x - 11, 65, x + 11, 65, x + 7, 70, x - 7, 70], paint)
        self.shape([x + 0.5, 47, x + 9, 64, x + 0.5, 64], "white")
        self.shape([x - 0.5, 51, x - 7, 64, x - 0.5, 64], "#f3e6c8")

    def person(self):
        x, shirt = self.spots.pop(), self.near(170, 100, 120, spread=80)
        for side in (-1, 1):
            self.box(x + side * 1.2 - 0.8, 51, x + side * 1.2 + 0.8, 58, "#2b3350")
            self.box(x + side * 3 - 0.6, 44, x + side * 3 + 0.6, 51, shirt)
        self.box(x - 2.4, 43.5, x + 2.4, 51.5, shirt)
        self.disc(x, 41, 2.4, self.near(205, 160, 125, spread=25))

    def near(self, *colour, spread=14):
        return tuple(int(own) for own in colour + self.rng.uniform(-spread, spread, 3))

    def shape(self, corners, colour):
        self.pen.polygon([float(own) * _ZOOM for own in corners], fill=colour)

    def box(self, left, top, right, bottom, colour):
        self.shape([left, top, right, top, right, bottom, left, bottom], colour)

    def disc(self, x, y, radius, colour):
        self.pen.circle((x * _ZOOM, y * _ZOOM), radius * _ZOOM, fill=colour)
