"""The page in Chromium, judged by its pixels. The `page` fixture fails on a console error or an outside request."""

import contextlib
import select
import socket
import socketserver
import threading
import time
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect
from viewer.results import FORMULA, GREY, MPP, SCRIPT, SIDE, centre_of, like

from coverslip.store.contents import SlideEntry, write_contents
from coverslip.viewer.server import serving

pytest_plugins = ["browser"]

RED, BLUE, BLACK = (178, 24, 43), (33, 102, 172), (0, 0, 0)
expect.set_options(timeout=30_000)


@pytest.fixture
def page(page):
    """Knows which requests are under way, since a blurred tile stands in for one that is awaited."""
    page.awaited = set()
    page.on("request", lambda request: page.awaited.add(request))
    for ending in ("requestfinished", "requestfailed"):
        page.on(ending, lambda request: page.awaited.discard(request))
    return page


def seen(page, colour, present=True):
    """Where the slide's pane has blocks of the colour, once that has stopped changing."""
    before, deadline = None, time.monotonic() + 30
    while time.monotonic() < deadline:
        shot = page.screenshot(clip=page.locator("main").bounding_box())
        pixels = cv2.imdecode(np.frombuffer(shot, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
        mask = cv2.morphologyEx(like(pixels, colour, 15).view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
        if not page.awaited and mask.any() == present and np.array_equal(mask, before):
            return mask
        before = None if page.awaited else mask
        page.wait_for_timeout(150)
    pytest.fail(f"{colour} is {'not' if present else 'still'} on the page")


def switch(page, title):
    return page.get_by_role("checkbox", name=title)


def side_by_scale_bar(page, mask):
    """The width and height of what the mask holds, in µm, as a user would measure them."""
    bar = page.locator("#scale-bar")
    length, unit = bar.inner_text().split()
    microns = float(length) * {"µm": 1, "mm": 1000}[unit] / bar.bounding_box()["width"]
    return microns * np.array(cv2.boundingRect(mask)[2:])


def test_the_marker_lies_under_its_square_through_zoom_pan_and_resize(corner, address, page):
    def check(tolerance):
        switch(page, "Heat map").uncheck()
        marker = seen(page, BLACK)
        switch(page, "Heat map").check()
        square = seen(page, RED)
        assert centre_of(square) == pytest.approx(centre_of(marker), abs=2 + 0.05 * square.sum() ** 0.5)
        assert side_by_scale_bar(page, square) == pytest.approx(SIDE * MPP, rel=tolerance)
        return centre_of(square), square.sum()

    page.goto(address)
    page.get_by_label("Heat map: opacity").fill("1")
    (far, area), pane = check(0.15), page.locator("main").bounding_box()
    assert (far > 0.75 * np.array([pane["width"], pane["height"]])).all()
    page.mouse.move(pane["x"] + far[0], pane["y"] + far[1])
    page.mouse.down()
    page.mouse.move(pane["x"] + pane["width"] / 2, pane["y"] + pane["height"] / 2, steps=3)
    page.mouse.up()
    page.mouse.wheel(0, -240)
    page.get_by_label("Zoom in").click()
    page.get_by_label("Zoom in").click()
    page.set_viewport_size({"width": 1400, "height": 700})
    assert check(0.05)[1] > 25 * area
    page.set_viewport_size({"width": 1280, "height": 800})
    page.get_by_label("Show the whole slide").click()
    page.wait_for_timeout(300)
    assert centre_of(seen(page, RED)) == pytest.approx(far, abs=2)


def test_layers_can_be_chosen_faded_and_read_from_their_legends(address, page):
    page.goto(address)
    page.get_by_label("Heat map: opacity").fill("1")
    page.get_by_label("Heat map: map").select_option(label=SCRIPT)
    seen(page, BLUE)
    expect(page.locator(".ticks span")).to_have_text(["−1", "0", "1"])
    page.get_by_label("Heat map: opacity").fill("0.5")
    seen(page, np.array(BLUE) / 2)
    switch(page, "Heat map").uncheck()
    layers = {"Similarity": (253, 231, 37), "Artefacts": (240, 228, 66), "Tissue": (0, 158, 115)}
    for title, colour in layers.items():
        switch(page, title).check()
        page.get_by_label(f"{title}: opacity").fill("1")
        seen(page, colour)
        switch(page, title).uncheck()
    seen(page, layers["Tissue"], present=False)
    switch(page, "Nuclei").check()
    page.get_by_label("Zoom in").click(click_count=2)
    seen(page, (86, 180, 233))
    expect(page.get_by_role("region", name="Nuclei")).to_contain_text("Epithelial1")


def test_patients_are_sorted_and_found_and_their_names_stay_text(address, page):
    names = page.locator("#patients td:first-child")
    flagged = f"{FORMULA}▲ unfamiliar"
    page.goto(address)
    expect(names).to_have_text([flagged, SCRIPT, "P10"])
    expect(page.locator("#prediction")).to_contain_text("Risk1.50")
    page.get_by_role("button", name="Risk").click()
    expect(names).to_have_text([SCRIPT, flagged, "P10"])
    page.get_by_role("button", name="Risk").click()
    page.locator("#measure").select_option("survival_365")
    expect(page.locator("#patients td:last-child")).to_have_text(["0.90", "0.20", ""])
    page.get_by_label("Heat map: opacity").fill("1")
    names.first.click()
    expect(page.locator("#patient")).to_have_text(SCRIPT)
    expect(page.locator("#notes")).to_contain_text("no image")
    expect(page.locator("#scale-bar")).to_contain_text("px")
    seen(page, RED)
    page.get_by_role("searchbox").fill("p10")
    names.click()
    page.reload()
    expect(page.locator("#slide")).to_have_text("Slide #1 & 100%")


@contextlib.contextmanager
def tunnel(port):
    """Another local port that leads to `port`, as `ssh -L` makes."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as far, contextlib.suppress(ConnectionError):
                other = {far: self.request, self.request: far}
                while data := (ready := select.select(other, [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield relay.server_address[1]
        finally:
            relay.shutdown()


def test_a_store_without_predictions_is_shown_through_a_tunnel(page, results, tmp_path):
    write_contents(tmp_path, [SlideEntry("a", "a", results / "whole.svs", MPP, results / "tissue.geojson")])
    asked = []
    page.on("request", lambda request: asked.append(urlsplit(request.url).port))
    with serving(tmp_path) as address, tunnel(urlsplit(address).port) as port:
        page.goto(f"http://localhost:{port}{urlsplit(address).path}")
        expect(page.locator("th")).to_have_text(["Patient"])
        expect(switch(page, "Tissue")).to_be_checked()
        assert seen(page, (0, 158, 115)).any()
        assert seen(page, GREY).mean() > 0.5
        page.close()
    assert set(asked) - {None} == {port}
