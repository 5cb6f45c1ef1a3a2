"""Drives a headless Chromium over its DevTools pipe, on pages that it serves from a folder."""

import contextlib
import functools
import http.server
import itertools
import json
import subprocess
import threading

FLAGS = [
    *("--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-dev-shm-usage"),
    "--no-sandbox",  # It refuses to run as root otherwise.
    *("--disable-background-networking", "--disable-component-update", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# Chromium reads from file 3 and writes to file 4.
LAUNCH = 'exec timeout 120 chromium "$@" 3<&0 4>&1 </dev/null >&2'


class Page:
    def __init__(self, process, url):
        self.process, self.numbers, self.session = process, itertools.count(1), {}
        target = self.ask("Target.createTarget", url="about:blank")
        self.session = self.ask("Target.attachToTarget", **target, flatten=True)
        self.ask("Page.enable")
        self.ask("Page.navigate", url=url)
        self.wait_for(lambda message: message.get("method") == "Page.loadEventFired")

    def wait_for(self, is_wanted):
        while True:
            text = bytearray()
            while (byte := self.process.stdout.read(1)) != b"\0":
                assert byte, "Chromium has ended"
                text += byte
            if is_wanted(message := json.loads(text)):
                return message

    def ask(self, method, **params):
        request = {"id": next(self.numbers), "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        reply = self.wait_for(lambda message: message.get("id") == request["id"])
        assert "error" not in reply, reply
        return reply["result"]

    def evaluate(self, body):
        """Gives what the body of an async function returns."""
        expression = f"(async () => {{ {body} }})()"
        reply = self.ask(
            "Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def drop(self, path):
        data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
        for kind in ("dragEnter", "dragOver", "drop"):
            self.ask("Input.dispatchDragEvent", type=kind, x=100, y=100, data=data)


@contextlib.contextmanager
def open_page(folder, profile):
    """The index.html of `folder`. The browser keeps its own files in `profile`."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    command = ["sh", "-c", LAUNCH, "sh", *FLAGS, f"--user-data-dir={profile}"]
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process,
    ):
        threading.Thread(target=server.serve_forever).start()
        try:
            yield Page(process, f"http://127.0.0.1:{server.server_port}/")
        finally:
            process.terminate()
            server.shutdown()
