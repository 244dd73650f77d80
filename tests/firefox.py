"""Headless Firefox over WebDriver BiDi.

Playwright starts a stock Firefox, but then fails on a command that this Firefox lacks.
"""

import base64
import io
import json
import re
import subprocess
import time
from contextlib import contextmanager
from itertools import count

from PIL import Image
from websockets.sync.client import connect

ENTER = "\ue007"
# Everything but loopback goes to a proxy that is not there.
_CLOSED = {"proxyType": "manual", "httpProxy": "127.0.0.1:9", "sslProxy": "127.0.0.1:9"}


class Firefox:
    def __init__(self, socket):
        self._socket, self._numbers, self.errors = socket, count(), []
        self._send("session.new", capabilities={"alwaysMatch": {"proxy": _CLOSED}})
        self._send("session.subscribe", events=["log.entryAdded"])
        self._tab = self._send("browsingContext.create", type="tab")["context"]
        self._in_tab("setViewport", viewport={"width": 1366, "height": 768})

    def open(self, url):
        self._in_tab("navigate", url=url, wait="complete")

    def value(self, script):
        expression = f"Promise.resolve({script}).then((it) => JSON.stringify(it ?? null))"
        target = {"context": self._tab}
        answer = self._send(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def shows(self, selector, text):
        """Whether that element comes to hold the text."""
        script = f"document.querySelector({selector!r})?.textContent ?? ''"
        for _ in range(300):
            if text in self.value(script):
                return True
            time.sleep(0.1)
        return False

    def type(self, selector, text):
        self.value(f"(it => (it.focus(), it.select()))(document.querySelector({selector!r}))")
        self._act("key", [{"type": way, "value": k} for k in text for way in ("keyDown", "keyUp")])

    def click(self, x, y):
        presses = [{"type": way, "button": 0} for way in ("pointerDown", "pointerUp")]
        self._act("pointer", [{"type": "pointerMove", "x": round(x), "y": round(y)}, *presses])

    def colour_at(self, x, y):
        picture = Image.open(
            io.BytesIO(base64.b64decode(self._in_tab("captureScreenshot")["data"]))
        )
        return "#" + bytes(picture.convert("RGB").getpixel((round(x), round(y)))).hex()

    def _act(self, kind, actions):
        source = {"type": kind, "id": kind, "actions": actions}
        self._send("input.performActions", context=self._tab, actions=[source])

    def _in_tab(self, method, **parameters):
        return self._send(f"browsingContext.{method}", context=self._tab, **parameters)

    def _send(self, method, **parameters):
        number = next(self._numbers)
        self._socket.send(json.dumps({"id": number, "method": method, "params": parameters}))
        while (message := json.loads(self._socket.recv(timeout=60))).get("id") != number:
            if message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]


@contextmanager
def firefox(program, profile):
    command = [program, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        try:
            found = (re.search(rb"listening on (ws://\S+)", line) for line in process.stderr)
            address = next(filter(None, found))[1].decode()
            with connect(f"{address}/session", max_size=None, proxy=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()
