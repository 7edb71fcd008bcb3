"""One browser window of the review desk, and helpers that create items for it."""

from playwright.sync_api import expect

import tellerline
from tests.specimens import AS_OF, build_cash_letter

_DEBOUNCE_MS = 550


def process_file(path, **options):
    """Return the id of the first item in `path`."""
    return tellerline.process(path, **{"as_of": AS_OF, **options})[0].id


def process_letter(directory, *items):
    (path := directory / "day.x937").write_bytes(build_cash_letter(*items))
    return [result.id for result in tellerline.process(path, as_of=AS_OF)]


class DeskWindow:
    def __init__(self, page):
        self.page, self.keyboard = page, page.keyboard

    def expect(self, selector):
        return expect(self.page.locator(selector))

    def get_item_id(self):
        return self.page.evaluate("location.hash.slice(1)")

    def wait_until_idle(self):
        self.expect("body").to_have_attribute("aria-busy", "false")

    def wait_for_debounce(self):
        self.wait_until_idle()
        self.page.wait_for_timeout(_DEBOUNCE_MS)

    def sign_in(self, credential):
        self.page.fill("#credential", credential)
        self.keyboard.press("Enter")
        self.expect("#sign-in").to_be_hidden()

    def press(self, key):
        self.keyboard.press(key)
        self.wait_until_idle()

    def click(self, selector):
        self.page.click(selector)
        self.wait_until_idle()

    def key_field(self, text, field=None):
        if field:
            self.click(f"[data-field={field}]")
        self.keyboard.type(text)
        self.press("Enter")

    def search(self, text):
        self.page.fill("#search", text)
        self.keyboard.press("Enter")

    def delay_next_request(self, pattern):
        """Delay the next request that matches `pattern` until the returned function is called."""
        routes = []
        self.page.route(pattern, lambda route: routes.append(route), times=1)

        def resume_request():
            while not routes:
                self.page.wait_for_timeout(20)
            routes[0].continue_()

        return resume_request
