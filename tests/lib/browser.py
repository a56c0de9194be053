"""Debian's Chromium on the viewer's page, and a govsh to serve it."""

import json
import shutil
import subprocess

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

FLAGS = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--force-prefers-reduced-motion",
    "--window-size=1440,1000",
]
PATIENCE = 60


class Shell:
    """govsh reading lines from a pipe, with the viewer started."""

    def __init__(self, govsh, model, view=True):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen([govsh, "--json", model], **pipes)
        self.url = self.type("view browser=false")["url"] if view else None

    def type(self, line):
        print(line, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.stdin.close()
        self.process.wait(PATIENCE)


class Browser:
    def __init__(self, downloads=None):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in FLAGS:
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        if downloads:
            options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
        # With both paths given, Selenium downloads nothing.
        driver = shutil.which("chromedriver")
        assert driver and options.binary_location, "this needs chromium and chromium-driver"
        self.driver = webdriver.Chrome(options, webdriver.ChromeService(driver))

    def value(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def until(self, condition):
        return WebDriverWait(self.driver, PATIENCE, poll_frequency=0.02).until(lambda _: condition())

    def settle(self):
        self.until(lambda: self.value("document.body.getAttribute('aria-busy')") == "false")

    def open(self, url):
        self.driver.get(url)
        self.settle()

    def texts(self, selector):
        return self.value("[...document.querySelectorAll(arguments[0])].map(found => found.textContent)", selector)

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def find(self, selector, text=""):
        found = "[...document.querySelectorAll(arguments[0])].find(found => found.textContent.includes(arguments[1]))"
        element = self.value(found, selector, text)
        assert element, f"there is no {selector} with {text!r}"
        return element

    def click(self, selector, text=""):
        """With the mouse. What is on the stage is first scrolled to with the wheel."""
        element = self.find(selector, text)
        if self.value("arguments[0] instanceof SVGElement", element):
            stage = self.driver.find_element(By.ID, "stage")
            place, room = self.place(element), self.place(stage)
            way = {"deltaX": place[0] - room[0], "deltaY": place[1] - room[1]}
            self.value("arguments[0].dispatchEvent(new WheelEvent('wheel', arguments[1]))", stage, way)
        else:
            self.value("arguments[0].scrollIntoView({block: 'nearest'})", element)
        webdriver.ActionChains(self.driver, duration=0).click(element).perform()
        self.settle()

    def place(self, element):
        bounds = self.value("arguments[0].getBoundingClientRect().toJSON()", element)
        return bounds["x"] + bounds["width"] / 2, bounds["y"] + bounds["height"] / 2

    def press(self, *keys):
        for key in keys:
            webdriver.ActionChains(self.driver).send_keys(key).perform()
            self.settle()

    def search(self, text):
        self.press("/")
        self.driver.execute_cdp_cmd("Input.insertText", {"text": text})
        self.press(webdriver.Keys.ENTER)

    def choose(self, menu, value):
        self.value("arguments[0].focus()", self.find(menu))
        self.driver.find_element(By.CSS_SELECTOR, f"{menu} option[value='{value}']").click()
        self.settle()

    def complaints(self):
        """What the console has gained since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.driver.quit()
