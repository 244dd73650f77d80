"""Hand-made log lines, and tile arithmetic that is independent of the product's."""

import math
from datetime import UTC, datetime, timedelta

START = datetime(2024, 5, 1, 10, tzinfo=UTC)


def line(ip="203.0.113.7", second=0, path="/tiles/14/9327/4742.png", status=200, site="a.org"):
    when = f"{START + timedelta(seconds=second):%d/%b/%Y:%H:%M:%S +0000}"
    return (
        f'{ip} - - [{when}] "GET {path} HTTP/1.1" {status} 512 "https://{site}/map" "Mozilla/5.0"'
    )


def tile_at(lon, lat, z):
    """The formula of OpenStreetMap's wiki page "Slippy map tilenames"."""
    angle = math.radians(lat)
    y = (1 - math.log(math.tan(angle) + 1 / math.cos(angle)) / math.pi) / 2
    return int((lon + 180) / 360 * 2**z), int(y * 2**z)


def view(lon, lat, z, second, **who):
    """The lines of one screen of five by three tiles."""
    x, y = tile_at(lon, lat, z)
    return [
        line(second=second, path=f"/tiles/{z}/{x + across}/{y + down}.png", **who)
        for across in range(-2, 3)
        for down in range(-1, 2)
    ]


def write(path, lines):
    path.write_text("".join(f"{each}\n" for each in lines))
    return path
