"""The connection to a Neo4j server, with its failures as messages that never hold a password."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import neo4j
from neo4j.exceptions import (
    AuthError,
    ConfigurationError,
    DriverError,
    Neo4jError,
    UnsupportedServerProduct,
)

from urbankg.errors import StoreError

OLDEST_VERSION = (5, 26)
CONNECT_SECONDS = 3.0
BUSY_SECONDS = 60.0  # once it has answered, a server under load may take longer
SCHEMES = ("neo4j", "neo4j+s", "neo4j+ssc", "bolt", "bolt+s", "bolt+ssc")

type Reader = neo4j.Session | neo4j.Transaction

_NEEDED = "urbankg needs Neo4j {}.{} or later.".format(*OLDEST_VERSION)

# Without a handler, the driver's own account of a failure would be printed before ours.
logging.getLogger("neo4j").addHandler(logging.NullHandler())


class Server:
    """One database. Nothing is retried: the driver's retries make a dead server look hung."""

    def __init__(self, address: str) -> None:
        self.address, database = _split(address)
        self._database = database or os.environ.get("NEO4J_DATABASE") or None
        self.edit: neo4j.Transaction | None = None  # a user's open write, which reads must see
        self._user = os.environ.get("NEO4J_USERNAME") or "neo4j"
        password = os.environ.get("NEO4J_PASSWORD")
        self._bookmarks = neo4j.GraphDatabase.bookmark_manager()
        connect = partial(
            neo4j.GraphDatabase.driver,
            auth=(self._user, password) if password else None,
            connection_timeout=CONNECT_SECONDS,
            connection_acquisition_timeout=CONNECT_SECONDS,
            telemetry_disabled=True,
        )
        # Greeted directly, since the driver waits for a routing table without any time limit.
        with connect(re.sub("^neo4j", "bolt", self.address)) as direct:
            self._greet(direct)
        self._driver = connect(self.address)

    def session(self, *, write: bool, fetch_size: int = -1) -> neo4j.Session:
        return self._driver.session(
            database=self._database,
            default_access_mode=neo4j.WRITE_ACCESS if write else neo4j.READ_ACCESS,
            fetch_size=fetch_size,
            connection_acquisition_timeout=BUSY_SECONDS,
            bookmark_manager=self._bookmarks,
            notifications_min_severity="OFF",
        )

    def reader(self, fetch_size: int = -1) -> AbstractContextManager[Reader]:
        if self.edit:
            return nullcontext(self.edit)
        return self.session(write=False, fetch_size=fetch_size)

    def read(self, cypher: str, **parameters: Any) -> list[list[Any]]:
        with self.reader() as reader:
            return reader.run(cypher, parameters).values()

    @contextmanager
    def explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except Neo4jError as error:
            fix = ". Give Neo4j a larger heap (NEO4J_HEAP)." if "Memory" in str(error.code) else ""
            raise StoreError(
                f"The graph at {self.address} could not be {verb}: {error.message}{fix}"
            ) from None
        except DriverError, OSError:
            raise StoreError(
                f"The connection to Neo4j at {self.address} was lost. "
                "When the server is up, run this again."
            ) from None

    def close(self) -> None:
        self._driver.close()

    def _greet(self, driver: neo4j.Driver) -> None:
        try:
            agent = driver.get_server_info().agent
        except AuthError:
            raise StoreError(
                f"Neo4j at {self.address} refused the user {self._user!r}: wrong or missing "
                "password. Set NEO4J_USERNAME and NEO4J_PASSWORD."
            ) from None
        except Neo4jError as error:
            raise StoreError(f"Neo4j at {self.address} refused us: {error.message}") from None
        except UnsupportedServerProduct, ConfigurationError:
            raise StoreError(f"The server at {self.address} is unsupported. {_NEEDED}") from None
        except DriverError, OSError, ValueError:
            raise StoreError(
                f"No Neo4j server answers at {self.address}. Check the address (Bolt's port is "
                f"usually 7687), or start one with `docker compose up` or `scripts/neo4j start`. "
                f"{_NEEDED}"
            ) from None
        version = re.match(r"Neo4j/(\d+)\.(\d+)", agent or "")
        if not version or (int(version[1]), int(version[2])) < OLDEST_VERSION:
            raise StoreError(
                f"The server at {self.address} is {agent}, an unsupported version. {_NEEDED}"
            )


def _split(address: str) -> tuple[str, str]:
    """The server's address, and the database that its path names. No error repeats it."""
    if "@" in address or "?" in address:
        raise StoreError(
            "Give the address without a user, password or options, like neo4j://localhost:7687, "
            "and set NEO4J_USERNAME and NEO4J_PASSWORD."
        )
    try:
        parts = urlsplit(address.strip())
        usable = parts.scheme in SCHEMES and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise StoreError(
            "--db is neither a folder nor a Bolt address. Write it like neo4j://localhost:7687 "
            "or bolt://localhost:7687, with +s after the scheme for TLS."
        )
    return f"{parts.scheme}://{parts.netloc}", parts.path.strip("/")
