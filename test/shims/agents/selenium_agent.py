"""A Selenium agent that knows nothing of goodguest: selenium_agent.py FLAG URL..."""

import sys

from selenium import webdriver

flag, *urls = sys.argv[1:]
options = webdriver.ChromeOptions()
for argument in ("--headless", "--no-sandbox", "--disable-gpu", flag):
    options.add_argument(argument)
with webdriver.Chrome(options=options) as driver:
    for url in urls:
        driver.get(url)
        print(driver.current_url, driver.find_element("tag name", "body").text)
