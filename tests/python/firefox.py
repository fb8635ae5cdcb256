"""Driving Firefox through geckodriver. Playwright drives only its own builds of Firefox, and a smoke test needs so few
of WebDriver's commands that they are sent as they are."""

import base64
import contextlib
import io
import json
import os
import re
import shutil
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np
from PIL import Image

# Without these, Firefox calls home as it starts.
QUIET = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.newtabpage.enabled": False,
    "browser.region.network.url": "",
    "browser.safebrowsing.downloads.enabled": False,
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "browser.search.update": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.getAddons.cache.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "telemetry.fog.test.localhost_port": -1,
    "toolkit.telemetry.unified": False,
}

# The first has Firefox stop rather than connect to another computer. Only then does it heed the settings' server above.
ENVIRONMENT = {"MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1", "MOZ_CRASHREPORTER_DISABLE": "1"}

# With these, WebGL2 runs on Mesa without a display.
ENVIRONMENT |= {"MOZ_WEBGL_FORCE_EGL": "1", "EGL_PLATFORM": "surfaceless"}

# Firefox would refuse a software renderer. A spinner would keep that busy.
DRAWING = {"webgl.force-enabled": True, "ui.prefersReducedMotion": 1}

# On Linux, WebGPU is off until it is asked for.
WEBGPU = {"dom.webgpu.enabled": True, "gfx.webgpu.ignore-blocklist": True}


def program(name):
    found = shutil.which(name)
    if found is None:
        raise FileNotFoundError(f"{name} is not on PATH; ./dev test installs it")
    return Path(found)


def browser_binary():
    """conda-forge's `firefox` is a script, and the driver wants the program that it starts."""
    launcher = program("firefox")
    packaged = launcher.parent / "FirefoxApp/firefox"
    return packaged if packaged.exists() else launcher


def send(method, url, body=None):
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"}, method=method)
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=180) as response:
            return json.load(response)["value"]
    except urllib.error.HTTPError as error:
        raise RuntimeError(json.load(error)["value"]["message"]) from None


class Window:
    def __init__(self, session_url):
        self.session_url = session_url

    def goto(self, url):
        send("POST", f"{self.session_url}/url", {"url": url})

    def evaluate(self, expression, *arguments):
        return send("POST", f"{self.session_url}/execute/sync", {"script": f"return {expression}", "args": arguments})

    def texts(self, selector):
        return self.evaluate("[...document.querySelectorAll(arguments[0])].map(each => each.textContent)", selector)

    def bounds(self, selector):
        return self.evaluate("document.querySelector(arguments[0]).getBoundingClientRect().toJSON()", selector)

    def pixels(self):
        png = base64.b64decode(send("GET", f"{self.session_url}/screenshot"))
        return np.asarray(Image.open(io.BytesIO(png)).convert("RGB")).astype(int)


@contextlib.contextmanager
def firefox(folder, preferences=None):
    """Gives a window of a headless Firefox, whose profile and log are in `folder`."""
    options = {
        "binary": str(browser_binary()),
        "args": ["--headless", "--width=1440", "--height=1000"],
        "prefs": QUIET | DRAWING | (preferences or {}),
    }
    command = [program("geckodriver"), "--port=0", "--websocket-port=0", f"--profile-root={folder}"]
    environment = os.environ | ENVIRONMENT | {"HOME": str(folder)}
    log = Path(folder, "geckodriver.log")
    with log.open("w") as output, subprocess.Popen(command, stdout=output, env=environment) as driver:
        try:
            while not (listening := re.search(r"Listening on (\S+)\n", log.read_text())):
                assert driver.poll() is None, "geckodriver did not start"
                time.sleep(0.05)
            address = listening[1]
            request = {"capabilities": {"alwaysMatch": {"moz:firefoxOptions": options}}}
            session_url = f"http://{address}/session/{send('POST', f'http://{address}/session', request)['sessionId']}"
            try:
                yield Window(session_url)
            finally:
                send("DELETE", session_url)
        finally:
            driver.terminate()
