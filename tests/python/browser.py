"""How the tests start Chromium. Run as a script, it writes the same for wasm-pack and prints the file's path."""

import json
import os
import shutil
from pathlib import Path

# Without these, Chromium calls home as it starts.
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]

# Each new window would load its toolbar's own pages. This replaces Playwright's list, so it has that one's quiet too.
UNUSED = "WebUIOmniboxPopup WebUIOmniboxAimPopup WebUIOmniboxFullPopup InitialWebUI WebUIReloadButton"
UNUSED += (
    " PreloadTopChromeWebUI DialMediaRouteProvider MediaRouter OptimizationHints Translate HttpsUpgrades PaintHolding"
)
QUIET.append(f"--disable-features={UNUSED.replace(' ', ',')}")

# WebGPU on SwiftShader, so that no GPU is needed. With fewer of these the device is lost.
WEBGPU = [
    "--enable-unsafe-webgpu",
    "--use-webgpu-adapter=swiftshader",
    "--enable-features=Vulkan",
    "--use-vulkan=swiftshader",
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
]


def chromium() -> str:
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        raise FileNotFoundError("Chromium is not on PATH; install it, or set CHROMIUM")
    return found


if __name__ == "__main__":
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    path = Path(os.environ.get("CARGO_TARGET_DIR", "target")).resolve() / "webdriver.json"
    path.write_text(json.dumps({"goog:chromeOptions": {"binary": chromium(), "args": QUIET + WEBGPU + as_root}}))
    print(path)
