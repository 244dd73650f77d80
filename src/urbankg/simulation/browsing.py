"""One simulated person at a web map. Places are complex numbers, from 0 to 1 across the world."""

import math
import random
from dataclasses import dataclass, field

import numpy as np

TILE_PIXELS = 256
SCREENS = (390 + 750j, 1024 + 700j, 1366 + 650j, 1536 + 730j, 1920 + 950j)
AIM_PIXELS = 50  # how far from the screen's centre a user leaves a target, typically
SEARCH_CHANCE = 0.15  # of jumping to a target, as a search box does
HESITATION_CHANCE = 0.08


@dataclass
class Browser:
    """`views` gathers the time, zoom, and first and last column and row of what was on screen."""

    chance: random.Random
    centre: complex
    zoom: int
    time: float
    screen: complex
    views: list[tuple[float, int, int, int, int, int]] = field(default_factory=list)

    def show(self) -> None:
        """Draw the map, and take the moment that it takes to make the next move."""
        middle, half = self.centre * 2**self.zoom, self.screen / TILE_PIXELS / 2
        low, high = middle - half, middle + half
        corners = int(low.real), int(high.real), int(low.imag), int(high.imag)
        self.views.append((self.time, self.zoom, *corners))
        hesitates = self.chance.random() < HESITATION_CHANCE
        self.time += self.chance.uniform(3, 8) if hesitates else self.chance.uniform(0.5, 2.5)

    def go_to(self, target: complex, zoom: int) -> None:
        """Zoom out until the target is in sight, then in on it, panning now and then."""
        if self.chance.random() < SEARCH_CHANCE:
            self.centre, self.zoom = target, zoom
        while self.zoom > zoom or not self._sees(target):
            self.zoom -= self.chance.choice((1, 1, 2))
            self.show()
        while self.zoom < zoom:
            if self.chance.random() < 0.4:
                self.pan_to(target)
            steps = min(self.chance.choice((1, 1, 2)), zoom - self.zoom)
            # The wheel keeps the spot under the pointer where it is.
            self.centre = target + (self.centre - target) / 2**steps
            self.zoom += steps
            self.show()
        self.pan_to(target)

    def follow(self, line: np.ndarray, target: complex) -> None:
        """Pan by half screens to a target, keeping to the points of a line."""
        reach = min(self.screen.real, self.screen.imag) / 2 * self._pixel
        for left in range(int(abs(target - self.centre) / reach), 0, -1):
            ahead = self.centre + (target - self.centre) / (left + 1)
            self.pan_to(line[np.abs(line - ahead).argmin()])
        self.pan_to(target)

    def pan_to(self, target: complex) -> None:
        miss = complex(self.chance.gauss(0, AIM_PIXELS), self.chance.gauss(0, AIM_PIXELS))
        self.centre = target + miss * self._pixel
        self.show()

    def study(self, target: complex) -> None:
        """Look for about a quarter of a minute, and perhaps nudge the map and look again."""
        self.time += min(self.chance.lognormvariate(math.log(15), 0.7), 300)
        if self.chance.random() < 0.4:
            self.pan_to(target)
            self.time += self.chance.expovariate(1 / 5)

    @property
    def _pixel(self) -> float:
        return 0.5**self.zoom / TILE_PIXELS

    def _sees(self, target: complex) -> bool:
        apart = (target - self.centre) / self._pixel
        return abs(apart.real) < self.screen.real / 2 and abs(apart.imag) < self.screen.imag / 2
