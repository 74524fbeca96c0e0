"""What the browser tests ask of a page."""

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b> &amp;'
PHONE = {"viewport": {"width": 360, "height": 720}, "has_touch": True, "color_scheme": "dark"}


def panel(page, name):
    return page.get_by_role("region", name=name, exact=True)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def let_polls_pass(page):
    for _ in range(2):
        page.wait_for_event("requestfinished", lambda request: "/state" in request.url)


def fits_its_window(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def middle_of(element):
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def has_focus_somewhere(page):
    return page.evaluate("document.activeElement !== document.body")
