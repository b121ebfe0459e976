"""Fixtures for the console: `web`, a logged-in HTTP client, and `tab`, a real browser's page."""

import contextlib
import os
import shutil
from dataclasses import dataclass
from html.parser import HTMLParser

import aiohttp
import pytest

from tests.harness import PASSWORD

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


class Markup(HTMLParser):
    """A page's visible text, and each tag's attributes."""

    def __init__(self, html):
        super().__init__()
        self.words, self.tags = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append({"tag": tag, **dict(attrs)})

    def handle_data(self, data):
        self.words += data.split()


@dataclass
class Form:
    action: str
    fields: dict
    """Each name's values, as a browser would send them untouched."""
    controls: list
    """The attributes of each input, textarea and select. A select's has `options`."""


class Forms(HTMLParser):
    """A page's forms that post."""

    def __init__(self, html):
        super().__init__()
        self.found, self._form, self._area = [], None, None
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        given = {"tag": tag, **dict(attrs)}
        if tag == "form" and given.get("method") == "post":
            self.found.append(form := Form(given["action"], {}, []))
            self._form = form
        elif self._form and tag == "option":
            select = self._form.controls[-1]
            if "selected" in given or not select["options"]:
                select["value"] = given["value"]
            select["options"].append(given["value"])
        elif self._form and tag in ("input", "textarea", "select") and "name" in given:
            self._form.controls.append({"value": "", "options": [], **given})
            self._area = self._form.controls[-1] if tag == "textarea" else None

    def handle_data(self, data):
        if self._area:
            self._area["value"] += data

    def handle_endtag(self, tag):
        if tag == "textarea" and self._area:
            self._area["value"], self._area = self._area["value"].removeprefix("\n"), None
        elif tag == "form" and self._form:
            for one in self._form.controls:
                if "checked" in one or one.get("type") not in ("checkbox", "radio", "file"):
                    self._form.fields.setdefault(one["name"], []).append(one["value"])
            self._form = None


@dataclass
class Reply:
    status: int
    path: str
    headers: dict
    body: bytes

    @property
    def html(self):
        return self.body.decode()

    @property
    def text(self):
        """What a reader sees, with one space between words and between elements."""
        return " ".join(Markup(self.html).words)

    @property
    def forms(self):
        return Forms(self.html).found

    def form(self, action, /, **hidden):
        """The first form whose action starts so, and whose fields hold these values."""
        return next(
            form
            for form in self.forms
            if form.action.startswith(action)
            and all(form.fields.get(name) == [str(value)] for name, value in hidden.items())
        )

    def find(self, **wanted):
        """The attributes of each tag that has these; `tag` is its name, `_` stands for `-`."""
        pairs = {key.replace("_", "-"): value for key, value in wanted.items()}.items()
        return [tag for tag in Markup(self.html).tags if pairs <= tag.items()]


class Client:
    """A browser without scripts. Paths start with /webui, and redirects are followed."""

    def __init__(self, url):
        self.url = url
        self.csrf = ""
        # The server closes a connection that idles for 5 s. A browser would send its POST again.
        self.http = aiohttp.ClientSession(
            url,
            connector=aiohttp.TCPConnector(force_close=True),
            cookie_jar=aiohttp.CookieJar(unsafe=True),
        )
        self._here = "/webui/"

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self.http.close()

    async def login(self, password=PASSWORD):
        reply = await self.request("POST", "/webui/login", data={"password": password})
        self.csrf = next((nav["data-csrf"] for nav in reply.find(id="nav")), "")
        return reply

    async def get(self, path, /, **query):
        reply = await self.request("GET", path, params={k: str(v) for k, v in query.items()})
        self._here = reply.path
        return reply

    async def post(self, path, data=None, /, **fields):
        """A list repeats its field, and a `(name, bytes)` pair is an upload."""
        form = aiohttp.FormData({"_csrf": self.csrf}, quote_fields=False)
        for name, value in {**(data or {}), **fields}.items():
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, tuple):
                    form.add_field(name, item[1], filename=item[0])
                else:
                    form.add_field(name, str(item))
        return await self.request("POST", path, data=form, headers={"referer": self._here})

    async def submit(self, form, data=None, /, **typed):
        """Send a form that a page showed, with some of its fields changed."""
        return await self.post(form.action, form.fields | (data or {}) | typed)

    async def request(self, method, path, **options):
        async with self.http.request(method, path, **options) as answer:
            return Reply(answer.status, answer.url.raw_path_qs, answer.headers, await answer.read())


def find_browser():
    """An installed Chrome, Chromium or Edge; None leaves it to Playwright's own."""
    edge = r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe"
    mac = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
    names = ("chromium", "chromium-browser", "google-chrome", "microsoft-edge", edge, mac)
    return os.environ.get("QUNYOU_BROWSER") or next(filter(None, map(shutil.which, names)), None)


@contextlib.asynccontextmanager
async def open_tab(url, password=PASSWORD, **options):
    """A page that has logged in. A script error or a breach of the content policy fails it."""
    from playwright.async_api import Error, async_playwright, expect

    expect.set_options(timeout=20_000)
    async with async_playwright() as playwright:
        try:
            browser = await playwright.chromium.launch(executable_path=find_browser(), args=FLAGS)
        except Error as error:
            if os.environ.get("CI"):
                raise
            pytest.skip(f"no browser: {error}")
        try:
            page, faults = await (await browser.new_context(base_url=url, **options)).new_page(), []
            page.on("pageerror", faults.append)
            page.on("console", lambda m: "Content Security" in m.text and faults.append(m.text))
            await page.goto("/webui/")
            await page.get_by_label("密码").fill(password)
            await page.get_by_role("button", name="登录").click()
            await page.locator("#main").wait_for()
            yield page
            assert not faults
        finally:
            await browser.close()


@pytest.fixture
async def web(bot):
    async with Client(bot.url) as client:
        await client.login()
        yield client


@pytest.fixture
async def tab(bot):
    async with open_tab(bot.url) as page:
        yield page


def switch(tab, name):
    return tab.get_by_role("switch", name=name, exact=True)


async def flip(tab, name, toast):
    from playwright.async_api import expect

    await switch(tab, name).click()
    await expect(tab.get_by_role("status")).to_contain_text(toast)
