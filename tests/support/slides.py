"""Drive a teaching page as a lecturer would."""

from playwright.sync_api import expect

from support.browser import settle


def at_rest(page):
    """Wait until every press has been answered."""
    page.locator(".slide .screen").wait_for()
    expect(page.locator('.slide[aria-busy="true"]')).to_have_count(0)
    settle(page)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        at_rest(page)


def overflow(page):
    """Whatever would need scrolling, lies outside the window, or spills from its card."""
    found = page.evaluate(
        """() => [document.documentElement, document.querySelector('[data-testid="stMain"]')]
            .filter(e => e.scrollHeight > e.clientHeight + 1 || e.scrollWidth > e.clientWidth + 1)
            .map(e => `${e.tagName} scrolls: ${e.scrollWidth} x ${e.scrollHeight}`)"""
    )
    return found + page.locator(".slide .screen, .slide .card, .slide h1, .picker").evaluate_all(
        """all => all
            .filter(e => e.scrollHeight > e.clientHeight + 2 || e.scrollWidth > e.clientWidth + 2
                || e.getBoundingClientRect().bottom > innerHeight + 1)
            .map(e => `${e.tagName}.${e.className} spills`)"""
    )
