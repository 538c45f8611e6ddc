"""Each action, done in headless Chromium against a live scheduler."""

import os
import shutil

import pytest
from playwright.async_api import async_playwright, expect
from starlette.applications import Starlette
from starlette.responses import HTMLResponse
from starlette.routing import Route

from asyncsched import Cron, WeeklyCalendar
from tests.admin.support import FAR, MARKUP, PAGES, allow, failed_one_off, serve_asgi, serve_in_starlette
from tests.support.engine import until

PATIENCE_MS = 40_000
expect.set_options(timeout=PATIENCE_MS)
# A toast goes after a few seconds, which a slow machine can miss.
RECORD_TOASTS = """
window.toasts = [];
new MutationObserver((changes) => {
  for (const { target, addedNodes } of changes) {
    if (target.id === "toast") toasts.push(...[...addedNodes].map((node) => node.nodeValue));
  }
}).observe(document, { childList: true, subtree: true });
"""


@pytest.fixture(scope="module")
async def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if executable is None:
        message = "the browser tests need chromium on PATH; on Debian: apt-get install chromium"
        if os.environ.get("ASYNCSCHED_REQUIRE_SERVICES") == "1":
            pytest.fail(message, pytrace=False)
        pytest.skip(message)
    async with async_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        async with await playwright.chromium.launch(executable_path=executable, args=flags) as browser:
            yield browser


@pytest.fixture
async def url(scheduler):
    async with serve_in_starlette(scheduler, authorize=allow) as url:
        yield url


@pytest.fixture
async def page(browser, url):
    """It fails a test whose page throws, breaks its own CSP, or fetches from elsewhere."""
    faults = []
    async with await browser.new_context(base_url=url, timezone_id="Pacific/Auckland") as context:
        context.set_default_timeout(PATIENCE_MS)
        await context.add_init_script(RECORD_TOASTS)
        page = await context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))
        yield page
    assert faults == []


def button(page, name):
    return page.get_by_role("button", name=name)


def row(page, text):
    return page.locator("tbody", has_text=text)


async def announced(page, text):
    """Waits until a toast has said this, as plain text."""
    await expect(page.get_by_role("status", include_hidden=True)).to_have_id("toast")
    await until(lambda: page.evaluate("(text) => toasts.includes(text)", text))


async def test_run_now_pause_and_resume_in_each_framework(page, scheduler, serve):
    async with serve(scheduler, authorize=allow) as url:
        await page.goto(url)
        await button(page, "Run now: Nightly report").click()
        await expect(row(page, "Nightly report")).to_contain_text("Succeeded")
        assert [run.manual for run in await scheduler.list_runs()] == [True]

        await button(page, "Pause: Nightly report").click()
        await announced(page, "Paused Nightly report.")
        await expect(row(page, "Nightly report")).to_contain_text("Paused")
        assert (await scheduler.get_schedule("nightly")).paused

        await button(page, "Resume: Nightly report").click()
        await expect(button(page, "Pause: Nightly report")).to_be_visible()
        assert not (await scheduler.get_schedule("nightly")).paused


async def test_edit_with_a_preview_and_errors_in_place(page, scheduler):
    weekends = WeeklyCalendar(["SAT", "SUN"])
    await scheduler.schedule("work", Cron("0 6 * * *", timezone="America/Denver"), id="s", calendar=weekends)
    await page.goto("schedule?id=s")
    await button(page, "Edit cron").click()
    field, preview = page.get_by_label("Cron expression"), page.locator("#preview")
    await expect(field).to_have_value("0 6 * * *")

    await field.fill("61 * * * *")
    await expect(preview).to_contain_text("61")
    await expect(field).to_have_attribute("aria-invalid", "true")
    async with page.expect_response("**/edit?id=s") as refusal:
        await button(page, "Save").click()
    assert (await refusal.value).status == 400
    await expect(field).to_be_visible()

    await field.fill("0 30 7 * 1 ? 2090")
    await expect(preview.locator("li").first).to_have_text("Mon 2 Jan 2090, 07:30:00UTC-07:00")
    assert (await scheduler.get_schedule("s")).trigger.expression == "0 6 * * *"
    await field.press("Enter")
    await expect(page.locator("#upcoming li").first).to_contain_text("Mon 2 Jan 2090, 07:30:00 MST")
    edited = await scheduler.get_schedule("s")
    assert (edited.trigger, edited.calendar) == (
        Cron("0 30 7 * 1 ? 2090", timezone="America/Denver"),
        weekends,
    )


async def test_restore_the_declared_trigger(page, scheduler):
    await scheduler.reschedule("nightly", Cron("0 7 * * *"))
    await page.goto("schedule?id=nightly")
    await expect(page.get_by_role("heading", level=1)).to_contain_text("Edited")
    await button(page, "Restore").click()
    await expect(page.locator("#trigger")).to_contain_text(FAR.expression)
    assert not (await scheduler.get_schedule("nightly")).edited


async def test_cancel_asks_first(page, scheduler):
    run = await scheduler.run_now(job="hang")
    await page.goto("runs")
    cancel = button(page.locator("#unfinished"), "Cancel run")
    await cancel.click()
    await button(page, "Keep it").click()
    await cancel.click()
    assert (await scheduler.get_run(run.id)).finished_at is None
    await button(page.get_by_role("dialog"), "Cancel run").click()
    await expect(page.locator("#unfinished")).to_contain_text("Nothing is running")
    assert (await scheduler.get_run(run.id)).status == "cancelled"


async def test_retry_and_dismiss_failed_one_offs(page, scheduler):
    retried, dismissed = await failed_one_off(scheduler, "first"), await failed_one_off(scheduler, "second")
    await page.goto("runs")
    waiting = page.locator("#unresolved")
    await button(waiting, "Retry: first").click()
    await expect(waiting.locator("tbody")).to_have_count(1)
    await button(waiting, "Dismiss: second").click()
    await expect(waiting).to_contain_text("None waits for you")
    assert (await scheduler.wait(retried)).status == "succeeded"
    assert (await scheduler.get_run(dismissed.id)).attempt == 1


async def test_remove_an_orphan(page, scheduler, url):
    await page.goto("schedule?id=retired")
    await button(page, "Remove: retired").click()
    await button(page.get_by_role("dialog"), "Remove").click()
    await expect(page).to_have_url(url)
    assert await scheduler.get_schedule("retired") is None


async def test_a_refused_action_says_why(page, scheduler):
    await page.goto("")
    await page.get_by_label("Refresh by itself").uncheck()
    await scheduler.unschedule("nightly")
    await button(page, "Run now: Nightly report").click()
    await announced(page, "No schedule has the id 'nightly'")


async def test_it_refreshes_by_itself_and_keeps_focus_and_open_tracebacks(page, scheduler):
    await failed_one_off(scheduler, "first")
    await page.goto("runs?show=unresolved")
    await page.locator("summary").click()
    await button(page, "Dismiss: first").focus()
    await failed_one_off(scheduler, "second")
    await expect(row(page, "second")).to_be_visible()
    await expect(button(page, "Dismiss: first")).to_be_focused()
    await expect(row(page, "first").locator("pre")).to_be_visible()
    await expect(row(page, "second").locator("pre")).to_be_hidden()


async def test_it_says_when_it_is_out_of_date(page):
    await page.goto("")
    await page.context.set_offline(True)
    await page.get_by_label("Search schedules").press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("may be out of date")
    await page.context.set_offline(False)
    await page.get_by_label("Search schedules").press("Enter")
    await expect(page.get_by_role("alert")).to_be_hidden()


async def test_search_and_act_by_keyboard_alone(page, scheduler, url):
    await page.goto("")
    await page.keyboard.press("/")
    await page.keyboard.type("night")
    await expect(page.locator("tbody")).to_have_count(1)
    await expect(page).to_have_url(f"{url}?search=night")
    for _ in ("filter", "title", "job", "run now", "pause"):
        await page.keyboard.press("Tab")
    await page.keyboard.press("Enter")
    await expect(button(page, "Resume: Nightly report")).to_be_focused()
    assert (await scheduler.get_schedule("nightly")).paused


async def test_awkward_ids_and_markup_stay_text(page, scheduler):
    for id in ("..", "отчёт/日報?#", MARKUP):
        await scheduler.schedule("fail_once", FAR, id=id, data={"message": MARKUP})
        await page.goto("")
        await page.get_by_role("link", name=id, exact=True).click()
        await page.wait_for_url("**/schedule?id=*")
        await button(page, "Run now").click()
        await announced(page, f"Started {id}.")
        await expect(page.locator("#history summary")).to_have_text(f"RuntimeError: {MARKUP}")
        await expect(page.locator("main img, #toast img")).to_have_count(0)


async def test_every_page_fits_a_phone_in_light_and_dark(page, scheduler):
    await scheduler.schedule("work", Cron("* * * * *"), id="w" * 200, group="g" * 200)
    run = await failed_one_off(scheduler, "f" * 200, data={"message": "m" * 500})
    await page.set_viewport_size({"width": 360, "height": 700})
    for path in [*PAGES, f"schedule?id={'w' * 200}", f"run?id={run.id}"]:
        await page.goto(path)
        assert await page.evaluate("document.documentElement.scrollWidth") <= 360, path
    await expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 249)")
    await page.emulate_media(color_scheme="dark")
    await expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 24)")


async def test_another_site_can_neither_post_a_form_nor_frame_the_page(browser, scheduler, url):
    pause = f"{url}api/schedules/nightly/pause"
    markup = f'<iframe src="{url}"></iframe><form method="post" action="{pause}"><button>Go</button></form>'
    other_site = Starlette(routes=[Route("/", HTMLResponse(markup))])
    async with serve_asgi(other_site) as origin, await browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        page = await context.new_page()
        async with page.expect_event("requestfailed", lambda request: request.url == url) as framing:
            await page.goto(origin)
        assert "BLOCKED_BY_RESPONSE" in (await framing.value).failure
        async with page.expect_response(pause) as posting:
            await button(page, "Go").click()
        assert (await posting.value).status == 403
    assert not (await scheduler.get_schedule("nightly")).paused
