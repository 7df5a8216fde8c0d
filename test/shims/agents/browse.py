"""A browser agent that knows nothing of goodguest: browse.py CHROMIUM FLAG URL"""

import sys

from playwright.sync_api import sync_playwright

executable, flag, url = sys.argv[1:]
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=executable, args=[flag])
    page = browser.new_page()
    page.goto(url)
    print(page.url, page.inner_text("body"))
    browser.close()
