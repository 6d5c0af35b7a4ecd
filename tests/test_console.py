"""The console in headless Chromium, against a real server and a real `weir run --ui`.

With WEIR_SCREENSHOTS naming a folder, each page is saved there.
"""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from harness import SAMPLES, append, finish, guest, jsonl, payments, start, wait_until, write
from served import BALANCE, balances, commands, guest_job

MARKUP = '<img src=x onerror="alert(1)"><script>alert(2)</script>&amp;#?/'
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "the console's tests need Chromium on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """A page that must run without script errors, breaches of its policy, alerts or outside requests."""
    page, faults, hosts = browser.new_page(viewport={"width": 1280, "height": 860}), [], set()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
    page.on("request", lambda request: hosts.add(request.url.split("/")[2]))
    yield page
    page.close()
    assert faults == [] and len(hosts) == 1


def sign_in(page, server, token):
    reply = page.goto(server.url)
    page.get_by_label("Token").fill(token)
    page.get_by_role("button", name="Sign in").click()
    return reply


def shows(page, name, *texts):
    for text in texts:
        expect(page.locator("body")).to_contain_text(text)
    assert page.locator("main img, main script").count() == 0
    if folder := os.environ.get("WEIR_SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{name}.png")


def go_to(page, tab):
    page.get_by_role("link", name=tab, exact=True).click()


def press(page, button):
    page.get_by_role("button", name=button, exact=True).click()


def test_every_page_shows_a_leaking_job_and_keeps_markup_as_text(server, page):
    client = server.tenant("acme")
    client.deploy("probe", guest_job("probe")).ok()
    odd = commands(
        ("set", 0, MARKUP),
        ("put", 2**63 - 1, "x"),
        ("fold", 2**62 + 1),
        ("timer", 2**63 - 1),
        ("log", 1, MARKUP),
        key=MARKUP,
    )
    client.request("POST", "jobs/probe/inputs/commands", odd + commands(MARKUP)).ok()
    for round in range(8):
        records = "".join(commands(("set", 0, "text"), key=f"order-{round}-{n}") for n in range(200))
        client.request("POST", "jobs/probe/inputs/commands", records).ok()
        wait_until(lambda round=round: client.status("probe")["records_read"] >= 200 * (round + 1))
        client.request("GET", "jobs/probe/sizes").ok()

    reply = sign_in(page, server, "not-a-token")
    assert "default-src 'none'" in reply.headers["content-security-policy"]
    shows(page, "sign-in", "the token is unknown")
    sign_in(page, server, client.token)
    shows(page, "jobs", "acme", "running", "1,606")
    go_to(page, "probe")
    shows(page, "overview", "commands", "answers", "backpressure 0%", "0/s in")
    go_to(page, "State")
    shows(page, "state", "map<int, text>", "timers/event", "1,601")
    assert page.locator("polyline").count() >= 4
    go_to(page, "Keys")
    page.get_by_role("link", name=MARKUP).first.click()
    expect(page.get_by_label("Key")).to_have_value(MARKUP)
    shows(page, "keys", json.dumps(MARKUP), str(2**62 + 1), "event time")
    page.get_by_label("Key").fill("nobody")
    press(page, "Look up")
    expect(page.locator("main")).to_contain_text("No state is stored for this key")
    go_to(page, "Checkpoints")
    shows(page, "checkpoints", "kept", "Earlier ones")
    go_to(page, "Doctor")
    shows(page, "doctor", "unbounded-keys", "guest.value", "Forecast")
    go_to(page, "Dead letters")
    shows(page, "dead-letters", f"unknown op {MARKUP}")
    go_to(page, "Log")
    shows(page, "log", MARKUP, "version 1 has been deployed")
    press(page, "Sign out")
    page.reload()
    expect(page.get_by_label("Token")).to_be_visible()


def test_the_buttons_save_stop_start_and_upgrade_a_job(server, page):
    client = server.tenant("acme")
    client.deploy("balance", BALANCE).ok()
    client.request("POST", "jobs/balance/inputs/txns", payments(5)).ok()
    assert balances(client, 1) == [5]
    sign_in(page, server, server.admin.token)
    go_to(page, "balance")
    press(page, "Savepoint")
    page.get_by_label("Name").fill("before")
    press(page, "Take savepoint")
    shows(page, "savepoint", "as before")
    assert [saved["name"] for saved in client.request("GET", "savepoints").ok()] == ["before"]
    press(page, "Close")

    press(page, "Stop")
    press(page, "Stop job")
    expect(page.locator(".title")).to_contain_text("stopped")
    page.goto(f"{server.url}/#/jobs/balance/keys?key=a")
    expect(page.locator("pre")).to_have_text("5")
    press(page, "Start")
    expect(page.locator(".title")).to_contain_text("running")

    press(page, "Upgrade")
    page.locator("input[type=file]").set_input_files(guest("tally"))
    press(page, "Upgrade job")
    expect(page.locator("output.alert")).to_contain_text("window")
    page.locator("input[type=file]").set_input_files(SAMPLES / "c/balance/operator.wasm")
    press(page, "Dry run")
    shows(page, "upgrade", "Stored values read: 1")
    press(page, "Upgrade job")
    expect(page.locator(".title")).to_contain_text("version 2")
    client.request("POST", "jobs/balance/inputs/txns", payments(2)).ok()
    assert balances(client, 2) == [5, 7]


def test_a_token_that_can_only_read_gets_no_buttons(server, page):
    client = server.tenant("acme")
    client.deploy("balance", BALANCE).ok()
    sign_in(page, server, client.request("POST", "tokens", {"scope": "read"}).ok()["token"])
    go_to(page, "balance")
    expect(page.locator(".title")).to_contain_text("running")
    assert page.locator("main button").count() == 0


def test_a_run_in_the_foreground_has_the_console_too(page):
    write("in.jsonl", payments(5, account=MARKUP) + jsonl([{"account": MARKUP}]))
    flags = ["--follow", "-o", "out", "--dead-letter", "bad", "--checkpoint-interval", "50ms", "--ui=127.0.0.1:0"]
    job = start("run", SAMPLES / "balance", "-i", "in.jsonl", *flags)
    try:
        url, token_file = re.search(r"(http://\S+), with the token in (.+)", job.stderr.readline()).groups()
        assert page.request.get(f"{url}/v1/jobs/balance/key?key=a").status == 401
        page.goto(f"{url}/#token={Path(token_file).read_text().strip()}")
        go_to(page, "balance")
        assert "token" not in page.url
        append("in.jsonl", payments(2, account=MARKUP))
        go_to(page, "Keys")
        page.get_by_role("link", name=MARKUP).first.click()
        expect(page.locator("pre")).to_have_text("7")
        go_to(page, "Dead letters")
        shows(page, "run", "in.jsonl:2", "the value is missing")
        press(page, "Savepoint")
        page.get_by_label("Name").fill("now")
        press(page, "Take savepoint")
        expect(page.locator("output")).to_contain_text("savepoints/now")
        press(page, "Close")
        press(page, "Stop")
        press(page, "Stop job")
        assert finish(job).returncode == 0
    finally:
        job.kill()
    assert Path("savepoints/now/savepoint.json").exists() and not Path(token_file).exists()


def test_dead_letters_are_cut_keep_their_scroll_and_end_with_their_job(server, page):
    client = server.tenant("acme")
    client.deploy("probe", guest_job("probe")).ok()
    client.post("probe", "commands", commands(*["early"] * 50, ("long", 0, "x" * 100_000))).ok()
    sign_in(page, server, client.token)
    go_to(page, "probe")
    go_to(page, "Dead letters")
    shows(page, "long-letter", "xxx…")
    page.locator(".scrolls").evaluate("list => list.scrollTop = 500")
    client.post("probe", "commands", commands("later")).ok()
    expect(page.locator("main")).to_contain_text("unknown op later")
    assert page.locator(".scrolls").evaluate("list => list.scrollTop") == 500

    client.request("DELETE", "jobs/probe").ok()
    client.deploy("probe", guest_job("probe")).ok()
    expect(page.locator("main")).to_contain_text("No record has been set aside")


def test_a_token_that_can_only_post_is_asked_for_another(server, page):
    sign_in(page, server, server.tenant("acme").request("POST", "tokens", {"scope": "ingest"}).ok()["token"])
    expect(page.locator("form .alert")).to_be_visible()
    expect(page.get_by_label("Token")).to_be_empty()


def test_a_stopped_job_shows_its_last_state_and_its_damage(server, page):
    client = server.tenant("acme")
    client.deploy("balance", BALANCE).ok()
    client.post("balance", "txns", payments(5)).ok()
    balances(client, 1)
    sign_in(page, server, client.token)
    page.goto(f"{server.url}/#/jobs/balance/keys?key=a")
    expect(page.locator("pre")).to_have_text("5")
    client.post("balance", "txns", payments(2)).ok()
    balances(client, 2)
    client.request("POST", "jobs/balance/stop").ok()
    expect(page.locator("pre")).to_have_text("7")

    min(server.folder.glob("tenants/acme/jobs/*/**/manifests/*.json")).write_text("{")
    go_to(page, "Checkpoints")
    expect(page.locator(".alert:visible")).to_contain_text("manifests")


def test_a_dry_run_that_fails_is_shown_as_a_failure_and_outlasts_escape(server, page):
    client = server.tenant("acme")
    client.deploy("probe", guest_job("probe")).ok()
    client.post("probe", "commands", commands(("repeat", 8_000_000, "x"))).ok()
    client.rows("probe", "answers", 1)
    sign_in(page, server, client.token)
    go_to(page, "probe")
    press(page, "Upgrade")
    job = page.get_by_label("Job file")
    job.fill(job.input_value().replace('key = "k"', 'key = "k"\nlimits.memory = "4MiB"'))
    page.route(re.compile("dry_run=true"), lambda route: (page.keyboard.press("Escape"), route.continue_()))
    press(page, "Dry run")
    expect(page.locator("output.alert")).to_contain_text("The new version failed")
