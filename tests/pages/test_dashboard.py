from playwright.sync_api import expect

from tests.pages.browser import MARKUP, assert_no_markup_came_alive, fits_sideways
from tests.pages.scripted_site import TOKEN, URL, Site


def test_it_asks_for_the_token_and_says_when_contact_is_lost(page):
    site = Site(page)
    page.goto(URL)
    page.get_by_label("Token").fill("wrông ✓")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("refused this token")
    page.get_by_label("Token").fill(f" {URL}#token={TOKEN}")
    page.keyboard.press("Enter")
    expect(page.locator("#map")).to_contain_text("No device has been seen yet")

    site.reachable = False
    expect(page.get_by_role("alert")).to_contain_text("The controller is unreachable")
    site.reachable = True
    expect(page.get_by_role("alert")).to_be_empty()


def test_among_500_devices_trouble_comes_first_and_search_finds_the_rest(page):
    site = Site(page, 500, ("a", "b", "c"))
    site.down = ("c",)
    site.change(499, name=MARKUP + "w" * 18)
    site.block(499)
    site.change(400, status="waiting")
    site.alert(MARKUP * 20)
    site.alert("%3Csvg", time=site.now - 1)
    site.open()
    assert TOKEN not in page.url
    expect(page.get_by_role("alert")).to_contain_text("Controller out of touch: c.")
    assert page.locator("#map .spot").count() == 500
    names = page.locator("#devices tbody b")
    assert names.all_inner_texts()[:4] == [MARKUP + "w" * 18, "sensor-400", "sensor-0", "sensor-1"]

    page.set_viewport_size({"width": 360, "height": 740})
    site.refresh()
    assert fits_sideways(page)
    page.keyboard.press("/")
    page.keyboard.insert_text("10.0.1.78")
    expect(names).to_have_text(["sensor-327"])
    page.get_by_label("Search").fill("<svg")  # as it is shown, not as it was sent
    expect(page.locator("#alerts li")).to_have_count(1)
    page.get_by_label("Search").fill("")
    page.get_by_label("Subdomain").select_option("a")
    expect(page.locator("#devices header")).to_contain_text("167 devices")
    expect(page.locator("#blocks")).to_contain_text("Nothing has been blocked")
    assert_no_markup_came_alive(page)


def test_a_refresh_keeps_focus_selection_and_the_button_under_the_pointer(page):
    site = Site(page, 6)
    site.block(1, ip_proto=132)
    site.open()
    expect(page.locator("#blocks")).to_contain_text("Its IP protocol 132 traffic to 10.0.0.1 is dropped")
    unblock = page.get_by_label("Unblock sensor-1")
    unblock.focus()
    page.evaluate(
        "getSelection().selectAllChildren(document.querySelector('#devices tbody tr:last-child b'))"
    )
    site.block(5)  # its row goes from the bottom of the table to the top
    site.refresh()
    expect(page.locator("#devices tbody b").nth(1)).to_have_text("sensor-5")
    expect(unblock).to_be_focused()
    assert page.evaluate("getSelection().toString()") == "sensor-5"

    page.clock.set_fixed_time(site.now)  # or a slow machine could outlast the hold
    unblock.hover()
    site.block(2)
    site.refresh()
    expect(page.locator("#figures")).to_contain_text("Blocks in force3")
    page.mouse.down()
    site.refresh()
    page.mouse.up()
    expect(page.get_by_role("status")).to_have_text("Done.")
    assert site.posted == ["blocks/00000001/unblock"]
    expect(page.locator("#blocks li")).to_have_count(3)

    page.get_by_label("Why? sensor-2").press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("4 min 40 s left")
    page.keyboard.press("Escape")
    expect(page.get_by_label("Why? sensor-2")).to_be_focused()
