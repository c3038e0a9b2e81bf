"""Chromium without a window, driven through two pipes by the DevTools protocol."""

import base64
import json
import os
import select
import shutil
import signal
import subprocess

PATIENCE = 120  # Seconds for one answer.

# This script finds text that is cut off, lies on other text, or is not a number.
FLAWS = """() => {
  const flaws = [];
  const root = document.documentElement;
  if (root.scrollWidth > root.clientWidth) flaws.push("the page is wider than the window");
  const overlap = (a, b) =>
    Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 &&
    Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2;
  for (const figure of document.querySelectorAll("figure")) {
    const texts = [...figure.querySelectorAll("text")]
      .map((text) => ({ text, box: text.getBoundingClientRect() }))
      .filter(({ box }) => box.width > 0);
    texts.forEach(({ text, box }, index) => {
      const room = (text.closest(".part, .tag")?.querySelector("rect:last-of-type")
        ?? figure.closest(".section, main")).getBoundingClientRect();
      if (box.left < room.left - 1 || box.right > room.right + 1)
        flaws.push(`${text.textContent} sticks out`);
      const other = texts.slice(0, index).find((earlier) => overlap(box, earlier.box));
      if (other) flaws.push(`${text.textContent} lies on ${other.text.textContent}`);
    });
    if (/\\b(nan|inf)\\b/i.test(figure.innerHTML)) flaws.push("a figure has no number");
  }
  return flaws;
}"""


def find_chromium():
    return shutil.which("chromium-headless-shell") or shutil.which("chromium")


class Browser:
    """One tab, which is offline and can resolve no name."""

    def __init__(self, program, profile):
        its_input, self._commands = os.pipe()
        self._answers, its_output = os.pipe()
        # Chromium wants the pipes as descriptors 3 and 4. Its sandbox refuses to run as root.
        self._process = subprocess.Popen(
            [
                *("sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", program),
                *("--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe"),
                *("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"),
                *("--disable-dev-shm-usage", "--hide-scrollbars", f"--user-data-dir={profile}"),
            ],
            env=os.environ
            | {f"DBUS_{bus}_BUS_ADDRESS": "disabled:" for bus in ("SYSTEM", "SESSION")},
            stdin=its_input,
            stdout=its_output,
            start_new_session=True,
        )
        os.close(its_input)
        os.close(its_output)
        self._unread = b""
        self._calls = 0
        self._session = {}
        self._events = []

    def start(self):
        tab = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Page", "Log", "Runtime", "Network"):
            self.call(f"{domain}.enable")
        self.call(
            "Network.emulateNetworkConditions",
            **{"offline": True, "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1},
        )

    def close(self):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        os.close(self._commands)
        os.close(self._answers)

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._answers], [], [], PATIENCE)[0], "Chromium is silent"
            more = os.read(self._answers, 1 << 20)
            assert more, "Chromium has ended"
            self._unread += more
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        if "method" in message:
            self._events.append(message)
        return message

    def call(self, method, **parameters):
        self._calls += 1
        command = {"id": self._calls, "method": method, "params": parameters, **self._session}
        os.write(self._commands, json.dumps(command).encode() + b"\0")
        while (answer := self._receive()).get("id") != self._calls:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def evaluate(self, function, *arguments):
        """Calls a JavaScript function in the page."""
        expression = f"({function})(...{json.dumps(arguments)})"
        answer = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        return self.evaluate(
            "(selector) => [...document.querySelectorAll(selector)].map((it) => it.textContent)",
            selector,
        )

    def view(self, width=1200, dark=False, media="screen", scale=1):
        self.call(
            "Emulation.setDeviceMetricsOverride",
            **{"width": width, "height": 800, "deviceScaleFactor": scale, "mobile": False},
        )
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self.call("Emulation.setEmulatedMedia", media=media, features=[scheme])

    def complaints(self):
        """What the console has shown since the page was opened, and what the page has requested."""
        self.evaluate("() => 0")
        kinds = ("Log.entryAdded", "Runtime.exceptionThrown", "Runtime.consoleAPICalled")
        requests = [it for it in self._events if it["method"] == "Network.requestWillBeSent"]
        return [it for it in self._events if it["method"] in kinds] + requests[1:]

    def open(self, path):
        """Loads a page, and asserts what every page promises, on a phone's screen and a desk's."""
        path.read_text(encoding="utf-8")
        self._events.clear()
        self.call("Page.navigate", url=path.absolute().as_uri())
        while all(event["method"] != "Page.loadEventFired" for event in self._events):
            self._receive()
        for width in (360, 1200):
            self.view(width)
            flaws = self.evaluate(FLAWS)
            assert not flaws, f"at {width} pixels: {flaws}"
        assert not (complaints := self.complaints()), complaints
        return self

    def press(self, selector, key):
        self.evaluate("(selector) => document.querySelector(selector).focus()", selector)
        code = {"End": 35, "Home": 36, "ArrowLeft": 37, "ArrowRight": 39}[key]
        for kind in ("rawKeyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=code)

    def screenshot(self, path):
        """Of the whole page, as PNG."""
        whole = self.call("Page.getLayoutMetrics")["cssContentSize"] | {"scale": 1}
        image = self.call("Page.captureScreenshot", clip=whole, captureBeyondViewport=True)
        path.write_bytes(base64.b64decode(image["data"]))
