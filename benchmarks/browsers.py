"""Launch the system's browsers for Playwright, with access to 127.0.0.1 only."""

import shutil

from playwright.sync_api import Browser, Playwright

BROWSER_EXECUTABLES = {"chromium": "chromium", "firefox": "firefox-esr"}
_CHROMIUM_FLAGS = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
_FIREFOX_PREFERENCES: dict[str, str | float | bool] = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
}


def launch_browser(playwright: Playwright, name: str) -> Browser:
    executable_path = shutil.which(BROWSER_EXECUTABLES[name])
    if name == "chromium":
        return playwright.chromium.launch(executable_path=executable_path, args=_CHROMIUM_FLAGS)
    # This channel drives a stock Firefox through WebDriver BiDi.
    return playwright.firefox.launch(
        channel="moz-firefox",
        executable_path=executable_path,
        firefox_user_prefs=_FIREFOX_PREFERENCES,
    )
