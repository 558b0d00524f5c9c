"""The page, in real headless Chromium."""

import http.server
import json
import os
import re
import shutil
import signal
import socket
import threading

import pytest
from harness import PATIENCE, ROOT
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=PATIENCE * 1000)
MARKUP = '<img src=x onerror="document.title=1"><b>&amp;'
PHONE = {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on the PATH"
    # No name is looked up: those under .test lead to loopback, and the rest nowhere.
    names = "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[names, "--no-proxy-server"])


@pytest.fixture
def page(browser):
    """Fails the test on a script error or a breach of the content security policy."""
    with browser.new_context(timezone_id="Asia/Tokyo", locale="en-GB", device_scale_factor=1.5) as context:
        context.set_default_timeout(PATIENCE * 1000)
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        yield page
        assert faults == []


def paste(page, text, layout=""):
    page.locator("#layout").select_option(layout)
    page.locator("#ids").fill(text)


def bits_of(card, field):
    return "".join(card.locator(f".bits .{field}").all_text_contents())


def test_decode_shows_each_field_and_both_times(page, service):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(service.url)
    page.get_by_role("button", name="Try a Discord ID").click()
    card = page.locator("#decoded li")
    expect(card.locator("dd")).to_have_text(
        ["2016-04-30T11:18:25.796Z", "30 Apr 2016, 20:18:25.796", "32", "7"]
    )
    assert (bits_of(card, "worker"), bits_of(card, "sequence")) == ("0000100000", "000000000111")
    assert int(bits_of(card, "time"), 2) == 175928847299117063 >> 22
    colour = "cell => getComputedStyle(cell).backgroundColor"
    assert (
        len(
            {card.locator(f".{field}.set").first.evaluate(colour) for field in ["time", "worker", "sequence"]}
        )
        == 3
    )

    paste(page, "133591991580950539", "sonyflake")
    expect(card.locator("dd").first).to_have_text("2017-03-10T14:37:12.030Z")
    assert (int(bits_of(card, "worker"), 2), int(bits_of(card, "sequence"), 2)) == (11, 5)
    assert all(url.startswith(service.url) for url in requested)


def test_ids_above_2_to_the_53_stay_exact(page, service):
    ids = [2**53 + 1, 653247040368672769, 2**64 - 1]
    page.goto(service.url)
    paste(page, json.dumps(ids), "discord")
    expect(page.locator("#decoded .id")).to_have_text([str(id) for id in ids])
    assert page.locator("#decoded .bits").all_text_contents() == [f"{id:064b}" for id in ids]
    with page.expect_response("**/v1/ids") as minted:
        page.get_by_role("button", name="Mint an ID").click()
    expect(page.locator("#decoded .id")).to_have_text(minted.value.json())


def test_a_messy_list_is_decoded_and_its_bad_entries_explained(page, service):
    page.goto(service.url)
    paste(page, '\ufeffid\r\n"4198401",\r\n\r\n 1.75929E+17\r\n..\r\n../status\r\n<b>x</b>\r\n7')
    expect(page.locator("#decoded .id")).to_have_text(
        ["4198401", "1.75929E+17", "..", "../status", "<b>x</b>", "7"]
    )
    expect(page.locator("#decoded .error")).to_have_count(4)
    expect(page.locator("#decoded .error").first).to_contain_text("spreadsheet")
    expect(page.locator("#decode-note")).to_contain_text("header")

    paste(page, "54", "custom")
    for field, value in {"bits": "40/2/2", "epoch": "2020-02-02", "tick": "1s"}.items():
        page.locator(f"#custom-{field}").fill(value)
    expect(page.locator("#decoded dd").first).to_have_text("2020-02-02T00:00:03.000Z")
    page.locator("#custom-bits").fill("60/2/2")
    expect(page.locator("#decoded")).to_contain_text("64 bits")


def test_the_budget_has_the_numbers_of_plan_and_a_command_that_works(page, host, service):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(f"{service.url}/#budget")
    expect(page.locator("#command")).to_have_text("snowmint init --layout 41/10/12")
    page.locator("#worker-bits").fill("24")
    expect(page.locator("#command")).to_have_text("snowmint init --layout 39/24/0")
    page.locator("#worker-bits").fill("14")
    page.locator("#tick").fill("2")
    page.locator("#epoch").fill(str(50 * 12))
    plan = json.loads(host.output("plan", "--json", "--layout=41/14/8", "--tick=4ms", "--epoch=2020-01-01"))
    expect(page.locator("#command")).to_have_text(plan["init"])
    figures = [plan["ends_at"][:10], f"{plan['workers']:,}", f"{plan['ids_per_second']:,.0f}"]
    expect(page.locator(".figure")).to_have_text(figures)
    expect(page.locator(".verdict")).to_have_text(["Enough"] * 3)

    page.get_by_label("Rate you need").fill("100000")
    expect(page.locator(".verdict")).to_have_text(["Enough", "Enough", "Too slow"])
    page.locator("#fits button").first.click()
    expect(page.locator(".verdict")).to_have_text(["Enough"] * 3)
    page.get_by_role("button", name="Copy").click()
    expect(page.locator("#copy")).to_have_text("Copied")
    host.output(*page.evaluate("navigator.clipboard.readText()").split()[1:])
    assert json.loads(host.output("status", "--json"))["namespace"]["layout"]["sequence_bits"] == 9

    page.get_by_label("Workers you need").fill("1000000000000")
    expect(page.locator("#fits-title")).to_contain_text("no layout fits")


def test_the_map_is_live_and_a_host_name_stays_text(page, host):
    host.serve("--worker-range", "0-7", "--worker", 5)
    crashed = host.serve()
    [worker] = crashed.status()["workers"]
    service = host.serve()
    crashed.stop(signal.SIGKILL)
    [record] = host.folder.glob(f"**/workers/{worker}.json")
    record.write_text(record.read_text().replace(json.dumps(socket.gethostname()), json.dumps(MARKUP)))

    page.goto(f"{service.url}/#workers")
    row = page.locator("#holders tr", has_text=MARKUP)
    expect(row).to_contain_text(re.compile(rf"pid {crashed.process.pid}\d+ s"))
    expect(page.locator("#legend li")).to_have_text(["5 free", "1 held", "1 pinned", "1 expired"])
    expect(page.locator("#map .square").nth(5)).to_have_class("square pinned")
    page.locator("#map .expired").hover()
    expect(page.locator("#map-detail")).to_contain_text(f"Worker {worker}: expired · {MARKUP}")
    assert (page.locator("main img").count(), page.title()) == (0, "Snowmint")

    service.stop()
    expect(page.locator("#trouble")).to_have_text("Can't reach the service.")
    host.serve("--listen", f"127.0.0.1:{service.port}")
    expect(page.locator("#trouble")).to_be_hidden()


def test_with_tokens_the_page_asks_for_one(page, host):
    service = host.serve(SNOWMINT_TOKENS="open-sesame")
    page.goto(service.url)
    for token in ["wrong", "wröng…", "open-sesame"]:
        expect(page.locator("#token")).to_be_focused()
        expect(page.locator("#token-refused")).to_be_visible(visible=token != "wrong")
        page.keyboard.type(f"{token}\n")
    expect(page.locator("#health")).to_have_text("default · ok")
    page.reload()
    page.get_by_role("button", name="Mint an ID").click()
    expect(page.locator("#decoded .bits")).to_have_count(1)


def test_the_keyboard_reaches_every_view(page, service):
    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    page.goto(service.url)
    expect(page.locator("#health")).to_have_text("default · ok")
    press("Tab", "Tab", "7")
    expect(page.locator("#decoded .id")).to_have_text("7")
    press("Shift+Tab", "ArrowRight", "Tab", "ArrowRight")
    expect(page.locator("#command")).to_have_text("snowmint init --layout 42/10/11")
    press("Shift+Tab", "End", "Tab")
    expect(page.locator("#map-detail")).to_contain_text(f"Worker {service.status()['workers'][0]}: held")
    press("Home", "ArrowDown", "ArrowRight")
    expect(page.locator("#map-detail")).to_contain_text("Worker 65:")
    page.go_back()
    expect(page.locator("#budget")).to_be_visible()


@pytest.mark.parametrize("layout", ["41/10/12", "sonyflake", "mastodon"])
def test_every_view_fits_a_phone(page, host, layout):
    page.set_viewport_size(PHONE)
    page.goto(host.serve("--layout", layout).url)
    page.get_by_role("button", name="Mint an ID").click()
    for view, content in {
        "decode": "#decoded dd",
        "budget": "#budget-bits span",
        "workers": "#map .held",
    }.items():
        page.locator(f"#tab-{view}").click()
        expect(page.locator(content).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_another_sites_page_can_neither_mint_nor_read(browser, host):
    service = host.serve()
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        with browser.new_page() as page:
            page.goto(f"http://127.0.0.1:{other.server_port}/")
            page.evaluate("url => fetch(url, {method: 'POST', mode: 'no-cors'})", f"{service.url}/v1/ids")
            page.goto(f"http://rebound.test:{service.port}/healthz")
            assert page.evaluate("fetch('/v1/status').then(reply => reply.status)") == 403
            assert page.evaluate("fetch('/v1/ids', {method: 'POST'}).then(reply => reply.status)") == 403
        other.shutdown()
    metrics = service.metrics()
    assert metrics['snowmint_http_requests_total{route="ids",status="403"}'] == 2
    assert metrics["snowmint_ids_issued_total"] == 0


def test_the_page_follows_the_colour_scheme(page, service):
    """With UPDATE_SNAPSHOTS=1, this also takes the README's picture."""
    page.set_viewport_size({"width": 1100, "height": 668})
    page.goto(service.url)
    paste(page, "130145923468034048\n130145931857883149")
    expect(page.locator("#decoded .bits")).to_have_count(2)
    page.locator("#ids").blur()
    pictures = []
    for scheme in ["dark", "light"]:
        page.emulate_media(color_scheme=scheme)
        pictures.append(page.screenshot())
    assert pictures[0] != pictures[1]
    if os.environ.get("UPDATE_SNAPSHOTS"):
        (ROOT / "docs/images/page.png").write_bytes(pictures[1])
