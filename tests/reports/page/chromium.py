"""A real browser that notes every error and every request."""

import shutil
from contextlib import contextmanager
from pathlib import Path

# The headless shell comes first: it draws no window around a tab, and so opens one in a third of the time.
_NAMES = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]
EXECUTABLE = next(filter(None, map(shutil.which, _NAMES)), None)
LAPTOP, PHONE = {"width": 1366, "height": 768}, {"width": 375, "height": 720}
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
_FAULTS = Path(__file__).with_name("layout_faults.js").read_text()


def launch(playwright):
    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    return playwright.chromium.launch(executable_path=EXECUTABLE, args=[*_QUIET, only_loopback])


@contextmanager
def watched(browser, **options):
    """A tab, whose `asked` lists the addresses that it requested. A console error or a dialog fails the test."""
    with browser.new_context(viewport=LAPTOP, **options) as context:
        tab, errors = context.new_page(), []
        tab.asked = []
        tab.on("request", lambda request: tab.asked.append(request.url))
        tab.on(
            "console", lambda message: message.type in ("error", "warning") and errors.append(message.text)
        )
        tab.on("pageerror", lambda error: errors.append(str(error)))
        tab.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
        yield tab
        assert errors == []


def layout_faults(tab):
    return tab.evaluate(_FAULTS)
