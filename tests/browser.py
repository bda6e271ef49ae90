"""Drives the HTML page in headless Chromium."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

from harness import run_cloneprune

CHROMIUM_FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--window-size=1280,900"),
    "--disable-smooth-scrolling",
]
DESKTOP, PHONE = (1280, 800), (390, 700)


def start_browser(profile_directory):
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert chromium and driver, "run `python -m ci.install`"
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in [*CHROMIUM_FLAGS, f"--user-data-dir={profile_directory}"]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def write_page(directory, *options):
    run_cloneprune("report", directory, "--html", directory / "page.html", *options)
    return (directory / "page.html").as_uri()


class BrowserPage:
    def __init__(self, browser, url, viewport=DESKTOP):
        self.browser = browser
        width, height = viewport
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1}
        browser.execute_cdp_cmd(
            "Emulation.setDeviceMetricsOverride", {**metrics, "mobile": viewport == PHONE}
        )
        # Navigating to a URL that differs only in its fragment does not reload the page.
        browser.get("about:blank")
        browser.get(url)

    def run_script(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def find_element(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def map_elements(self, selector, expression):
        script = f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})"
        return self.run_script(script, selector)

    def get_texts(self, selector):
        return self.map_elements(selector, "e.textContent")

    def get_bounding_boxes(self, selector):
        return self.map_elements(selector, "e.getBoundingClientRect().toJSON()")

    def get_column_texts(self, column_number):
        return self.get_texts(f"#variants td:nth-child({column_number})")

    def press_keys(self, *keys):
        ActionChains(self.browser, duration=0).send_keys(*keys).perform()

    def get_focused_element(self):
        return self.browser.switch_to.active_element

    def wait_until(self, condition):
        WebDriverWait(self.browser, 30, 0.05).until(lambda _: condition())

    def wait_for_detail(self, text):
        self.wait_until(lambda: self.is_detail_open() and text in self.get_texts("#detail")[0])

    def wait_until_closed(self):
        self.wait_until(
            lambda: not self.is_detail_open() and "function=" not in self.browser.current_url
        )

    def is_detail_open(self):
        return self.map_elements("#detail", "e.open")[0]

    def open_detail(self, query, text):
        """Open the first row that matches `query`, and wait until the dialog contains `text`."""
        self.find_element("#search").send_keys(query)
        self.find_element("#variants td button").click()
        self.wait_for_detail(text)
