"""Drives headless Chromium through its DevTools pipe. It can reach only files and 127.0.0.1."""

import base64
import contextlib
import itertools
import json
import os
import select
import signal
import subprocess
import tempfile

from real_jobs import DEADLINE, until

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-sandbox",  # It has none as root, or in most containers.
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-extensions",
    "--disable-breakpad",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--password-store=basic",
]
NO_BUSES = {"DBUS_SYSTEM_BUS_ADDRESS": "disabled:", "DBUS_SESSION_BUS_ADDRESS": "disabled:"}


class Browser:
    """One tab. Since the last `open`, it has made `requests` and has had `errors`."""

    def __init__(self):
        self._home = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        home = self._home.name
        # It reads commands from descriptor 3, and answers on 4.
        start = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null', "-"]
        self._process = subprocess.Popen(
            [*start, *FLAGS, f"--user-data-dir={home}", "about:blank"],
            env={"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home, **NO_BUSES},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        self._ids, self._unread, self._session = itertools.count(1), b"", {}
        self.requests, self.errors = [], []

    def __enter__(self):
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")
        return self

    def __exit__(self, *_):
        with self._process, contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._home.cleanup()

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], DEADLINE)[0], "Chromium is silent"
            more = self._process.stdout.read(1 << 20)
            assert more, "Chromium has ended, or is missing: run `make test-tools`"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def call(self, method, **params):
        command = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        while (message := self._receive()).get("id") != command["id"]:
            if message.get("method") == "Network.requestWillBeSent":
                self.requests.append(message["params"]["request"]["url"])
            elif message.get("method") in ("Runtime.exceptionThrown", "Log.entryAdded"):
                self.errors.append(message["params"])
        assert "error" not in message, message
        return message["result"]

    def evaluate(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def open(self, url, scheme="light", width=1100, height=800):
        self._go("about:blank")
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        colours = {"name": "prefers-color-scheme", "value": scheme}
        self.call("Emulation.setEmulatedMedia", features=[colours])
        self.requests, self.errors = [], []
        self._go(url)

    def _go(self, url):
        assert "errorText" not in self.call("Page.navigate", url=url)
        until(lambda: self.evaluate("[location.href, document.readyState]") == [url, "complete"])

    def each(self, selector, script="it.textContent"):
        """The script's value for each element, which it knows as `it`."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{found}.map((it) => {script})")

    def rows(self, table):
        return self.each(f"#{table} tr", "[...it.cells].map((cell) => cell.textContent)")

    def tiles(self):
        return dict(self.each(".tile", "[...it.childNodes].map((part) => part.textContent)"))

    def until(self, condition):
        return until(condition, lambda: f"{self.errors}\n{self.each('body', 'it.innerText')}")

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
