"""Drives headless Chromium through the DevTools protocol, over a pair of pipes."""

import base64
import json
import os
import select
import subprocess
import tempfile

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--remote-debugging-pipe"]
PATIENCE = 120  # seconds


class Browser:
    def __init__(self):
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        flags = FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else [])
        # Chromium reads descriptor 3 and writes descriptor 4.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", "chromium", *flags,
             f"--user-data-dir={self.profile.name}"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.unread, self.events, self.calls, self.session = b"", [], 0, {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self):
        self.session = {}
        self.call("Browser.close")
        self.process.communicate(timeout=PATIENCE)
        self.profile.cleanup()

    def _receive(self):
        while b"\0" not in self.unread:
            ready = select.select([self.process.stdout], [], [], PATIENCE)[0]
            if not (more := ready and self.process.stdout.read(1 << 20)):
                raise RuntimeError("Chromium does not answer")
            self.unread += more
        message, _, self.unread = self.unread.partition(b"\0")
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **parameters):
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": parameters, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (reply := self._receive()).get("id") != self.calls:
            pass
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return reply["result"]

    def heard(self, *methods):
        """The events of these kinds since the page was opened."""
        return [event["params"] for event in self.events if event.get("method") in methods]

    def open(self, path, width=1280, height=720, scheme="light"):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.heard("Page.loadEventFired"):
            self._receive()

    def press(self, *keys):
        for key in keys:
            self.call("Input.dispatchKeyEvent", type="rawKeyDown", key=key)

    def type(self, text):
        for key in text:
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=key)

    def click(self, selector):
        x, y = self.evaluate(f"""{{ const node = document.querySelector({json.dumps(selector)});
            node.scrollIntoView({{ block: "center" }});
            const box = node.getBoundingClientRect();
            [box.x + box.width / 2, box.y + box.height / 2] }}""")
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def choose_file(self, selector, path):
        node = self.call("Runtime.evaluate", expression=f"document.querySelector({json.dumps(selector)})")
        self.call("DOM.setFileInputFiles", files=[str(path)], objectId=node["result"]["objectId"])

    def drop_file(self, path):
        for kind in ("dragEnter", "dragOver", "drop"):
            self.call("Input.dispatchDragEvent", type=kind, x=100, y=20,
                      data={"items": [], "files": [str(path)], "dragOperationsMask": 1})

    def wait_for(self, condition):
        self.call("Runtime.evaluate", awaitPromise=True, expression=(
            f"new Promise(function poll(done) {{ {condition} ? done() : setTimeout(poll, 10, done) }})"))

    def evaluate(self, expression):
        return self.call("Runtime.evaluate", expression=expression,
                         returnByValue=True)["result"].get("value")

    def texts(self, selector):
        """What the visible elements that match show, with single spaces."""
        found = self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})]"
                              ".filter(node => node.checkVisibility()).map(node => node.innerText)")
        return [" ".join(text.split()) for text in found]

    def complaints(self):
        return self.heard("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")

    def requests(self):
        return [event["request"]["url"] for event in self.heard("Network.requestWillBeSent")]

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
