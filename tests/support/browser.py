"""Drives the HTML report in headless Chromium."""

import json

from harness import wait_until
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

ROW_HEIGHT = 19


class Page:
    """One report, used as a person would use it: nothing here reaches into its script."""

    def __init__(self, driver, path):
        self.driver = driver
        self.url = path.as_uri()
        driver.get("about:blank")
        for log in ("browser", "performance"):
            driver.get_log(log)
        driver.get(self.url)
        wait_until(lambda: not self.find("body").get_attribute("aria-busy"), "the page")

    def check_quiet(self):
        """Nothing went to the console, and nothing was fetched but the file itself."""
        said = self.driver.get_log("browser")
        assert not said, said
        events = [json.loads(entry["message"])["message"]
                  for entry in self.driver.get_log("performance")]
        assert {event["params"]["request"]["url"] for event in events
                if event["method"] == "Network.requestWillBeSent"} - {"data:,"} == {self.url}

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        return self.find(selector).text

    def texts(self, selector):
        return [element.text for element in self.driver.find_elements(By.CSS_SELECTOR, selector)
                if element.is_displayed()]

    def click(self, text, tag="button"):
        """Clicks the first such element in view that has this text."""
        next(element for element in self.driver.find_elements(By.XPATH, f"//{tag}[.='{text}']")
             if element.is_displayed()).click()

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def choose(self, selector, text):
        Select(self.find(selector)).select_by_visible_text(text)

    def choices(self, selector):
        return [option.text for option in Select(self.find(selector)).options]

    def point(self, selector, across, down, actions=None):
        """Actions that move to a fraction of the way across an element, and some pixels down."""
        box = self.find(selector).rect
        actions = actions or webdriver.ActionChains(self.driver, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(
            int(box["x"] + across * box["width"]), int(box["y"] + down))
        return actions

    def point_at_frame(self, across, depth):
        return self.point("#flame", across, (depth + 0.5) * ROW_HEIGHT)

    def frame_at(self, across, depth):
        """The lines of the tooltip there; none if there is no frame."""
        self.point_at_frame(across, depth).perform()
        return self.text("#tooltip").splitlines()

    def colour_at(self, across, depth):
        """Red, green, blue and opacity, from the top edge of a frame, clear of its label."""
        return tuple(self.driver.execute_script(
            """const canvas = document.getElementById("flame");
               const copy = new OffscreenCanvas(1, 1).getContext("2d");
               copy.drawImage(canvas, -Math.floor(arguments[0] * canvas.width), -arguments[1]);
               return [...copy.getImageData(0, 0, 1, 1).data]""",
            across, depth * ROW_HEIGHT + 1))

    def select_range(self, start, end):
        self.point("#timeline", end, 9,
                   self.point("#timeline", start, 9).click_and_hold()).release().perform()

    def rows(self, selector):
        """The text of each cell, row by row, of the table in view. Scrolls to its last row."""
        return self.driver.execute_async_script(
            """const [selector, done] = arguments;
               const table = [...document.querySelectorAll(selector)].find(t => t.offsetParent);
               const rows = table ? table.tBodies[0].rows : [];
               const frame = () => new Promise(next => requestAnimationFrame(
                   () => setTimeout(next)));
               (async () => {
                   for (let seen = 0; seen < rows.length;) {
                       seen = rows.length;
                       rows[seen - 1].scrollIntoView();
                       for (let i = 0; i < 3; i++) await frame();
                   }
                   done([...rows].map(row => [...row.cells].map(cell => cell.textContent)));
               })()""", selector)
