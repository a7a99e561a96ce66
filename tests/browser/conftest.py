import pytest

from tests.browser.lab import browser_page


@pytest.fixture
def page():
    with browser_page() as found:
        yield found
