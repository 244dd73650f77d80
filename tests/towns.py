"""Small made-up OSM files, drawn in metres around any point on Earth."""

from xml.sax.saxutils import quoteattr

import geopandas as gpd
import pyproj
import shapely

GEOD = pyproj.Geod(ellps="WGS84")


def square(west, south, side):
    corners = [(0, 0), (side, 0), (side, side), (0, side), (0, 0)]
    return [(west + x, south + y) for x, y in corners]


class Town:
    def __init__(self, lon=6.1, lat=50.8):
        self._projection = pyproj.Proj(proj="aeqd", lon_0=lon, lat_0=lat, ellps="WGS84")
        self._numbers = {}
        self.nodes, self.ways, self.relations = [], [], []

    def degrees(self, points):
        """Longitudes and latitudes, rounded as OSM stores them."""
        pairs = (self._projection(x, y, inverse=True) for x, y in points)
        return [[round(value, 7) for value in values] for values in zip(*pairs, strict=True)]

    def node(self, x, y, **tags):
        (lon,), (lat,) = self.degrees([(x, y)])
        return _add(self.nodes, "node", f' lon="{lon:.7f}" lat="{lat:.7f}"', "", tags)

    def way(self, points, **tags):
        """A point that is None stands for a node which the file lacks."""
        for point in points:
            if point not in self._numbers:
                self._numbers[point] = self.node(*point) if point else 10**9
        references = "".join(f'<nd ref="{self._numbers[point]}"/>' for point in points)
        return _add(self.ways, "way", "", references, tags)

    def area(self, ways, **tags):
        members = "".join(f'<member type="way" ref="{way}" role=""/>' for way in ways)
        return _add(self.relations, "relation", "", members, {"type": "multipolygon"} | tags)

    def streets(self, size=600, step=200, highway="residential"):
        crossings = range(-size // 2, size // 2 + 1, step)
        for at in crossings:
            self.way([(at, y) for y in crossings], highway=highway)
            self.way([(x, at) for x in crossings], highway=highway)
        return self

    def polygons(self, squares, **columns):
        """A table of squares, each given as west, south and side."""
        shapes = [shapely.Polygon(zip(*self.degrees(square(*one)), strict=True)) for one in squares]
        return gpd.GeoDataFrame(columns, geometry=shapes, crs=4326)

    def write(self, path, objects=None):
        lines = objects or [*self.nodes, *self.ways, *self.relations]
        path.write_text("\n".join(['<osm version="0.6">', *lines, "</osm>"]), encoding="utf-8")
        return path


def _add(objects, kind, attributes, content, tags):
    content += "".join(f"<tag k={quoteattr(k)} v={quoteattr(v)}/>" for k, v in tags.items())
    objects.append(f'<{kind} id="{len(objects) + 1}" version="1"{attributes}>{content}</{kind}>')
    return len(objects)


def market_town(lon=6.1, lat=50.8):
    """Nine blocks of 200 m, each with a café and a house, inside two districts."""
    town = Town(lon, lat).streets()
    for x in (-200, 0, 200):
        for y in (-200, 0, 200):
            town.node(x + 30, y + 30, amenity="cafe", name=f"Café {x} {y}")
            town.way(square(x - 10, y - 10, 20), building="house")
    town.way(square(-290, -290, 380), landuse="residential")
    town.way(square(-50, -50, 100), leisure="park")
    town.way(square(-400, -400, 800), boundary="administrative", admin_level="8", name="Town")
    town.way(square(-900, -900, 1800), boundary="administrative", admin_level="6", name="County")
    return town
