"""Headless Chromium, driven over its debugging pipe."""

import json
import os
import shutil
import subprocess

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium")
FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
FLAGS += " --disable-component-update --disable-sync --remote-debugging-pipe"


class Page:
    def __init__(self, path, profile):
        flags = [*FLAGS.split(), f"--user-data-dir={profile}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        # Chromium reads commands from descriptor 3 and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", CHROMIUM, *flags]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.unread, self.events, self.count, self.session = b"", [], 0, {}
        target = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Log", "Runtime"):
            self.send(f"{domain}.enable")
        self.send("Page.navigate", url=path.as_uri())
        self.evaluate("new Promise(done => document.readyState === 'complete' ? done() : onload = done)")

    def send(self, method, **params):
        self.count += 1
        request = {"id": self.count, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while True:
            while b"\0" not in self.unread:
                chunk = self.process.stdout.read(65536)
                if not chunk:
                    raise RuntimeError("Chromium stopped")
                self.unread += chunk
            message, self.unread = self.unread.split(b"\0", 1)
            message = json.loads(message)
            if message.get("id") == self.count:
                return message["result"]
            self.events.append(message)

    def evaluate(self, script):
        return self.send("Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True)["result"].get(
            "value"
        )

    def faults(self):
        """Console messages, exceptions, and requests for anything but the page itself."""
        loud = ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")
        urls = [e["params"]["request"]["url"] for e in self.events if e.get("method") == "Network.requestWillBeSent"]
        return [e for e in self.events if e.get("method") in loud] + [u for u in urls[1:] if not u.startswith("data:")]

    def close(self):
        self.session = {}
        self.send("Browser.close")
        self.process.communicate()
