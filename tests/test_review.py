"""The report as a reviewer uses it, in Chromium."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import milsed
from milsed.labels import Event, Labels

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
STORED = Path(__file__).parent / "stored/format-1-default"
HEADER = "filename,onset,offset,event_label,confidence"
SAVED_HEADER = f"{HEADER},correct,corrected_label"
ROWS = [
    "a.wav,1.000,1.500,horn,0.950",
    "a.wav,2.000,2.250,siren,0.900",
    "a.wav,3.000125,3.123456789,horn,0.800",
    "a.wav,4.000,4.500,siren,0.700",
]
NOTE_WHAT_PLAYS = """
const start = AudioBufferSourceNode.prototype.start;
window.played = [];
AudioBufferSourceNode.prototype.start = function (when, offset, seconds) {
  played.push([offset, seconds, this.buffer.duration, this.playbackRate.value]);
  start.call(this, when, offset, seconds);
};"""
LEAST_CONTRAST = """() => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((part) => part / 255)
    .map((part) => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
    .reduce((sum, part, at) => sum + part * [0.2126, 0.7152, 0.0722][at], 0.05);
  const behind = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour.endsWith(", 0)") && colour.startsWith("rgba")
      || element.id === "spectrogram" ? behind(element.parentElement) : colour;
  };
  return Math.min(...[...document.querySelectorAll("body :not(script, option, :disabled)")]
    .filter((element) => [...element.childNodes].some((node) => node.data?.trim()))
    .map((element) => light(getComputedStyle(element).color) / light(behind(element)))
    .map((ratio) => Math.max(ratio, 1 / ratio)));
}"""


@pytest.fixture(scope="module")
def browser(optional):
    if not shutil.which("chromium"):
        optional("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """Offline, with storage of its own. Any error or request fails the test."""
    context, faults = browser.new_context(offline=True), []
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))
    yield page
    context.close()
    assert faults == []


def written(folder, rows, seconds=8, rate=8000, name="a.wav", **options):
    folder.mkdir(exist_ok=True)
    soundfile.write(folder / name, np.random.default_rng(0).normal(0, 0.1, seconds * rate), rate)
    (folder / "events.csv").write_text("\n".join([HEADER, *rows, ""]), "utf-8")
    milsed.write_report(folder / "events.csv", folder, folder / "report.html", **options)
    return (folder / "report.html").as_uri()


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Two detections that are right, two that are false, and a miss."""
    true = [Event(1, 1.5, "horn"), Event(4, 4.5, "siren"), Event(6, 7, "horn")]
    truth = Labels.from_events({"a.wav": true})
    return written(tmp_path_factory.mktemp("report"), ROWS, model=STORED, reference=truth)


def saved(page):
    with page.expect_download() as download:
        page.keyboard.press("s")
    assert download.value.suggested_filename == "verdicts.csv"
    return Path(download.value.path()).read_bytes().decode()


def load(page, text):
    page.evaluate("document.querySelector('#message').textContent = ''")
    file = {"name": "mine.csv", "mimeType": "text/csv", "buffer": text.encode()}
    page.set_input_files("#file", file)
    return page.inner_text("#message:not(:empty)")


def listed(page):
    return [
        " ".join(texts.split("|")).strip()
        for texts in page.eval_on_selector_all(
            ".row", "rows => rows.map(r => [0, 1, 3].map(n => r.children[n].textContent).join('|'))"
        )
    ]


def test_a_key_gives_each_verdict_and_they_outlast_a_reload(page, report, tmp_path):
    page.goto(report)
    page.keyboard.type("nzync")
    page.keyboard.type("rev\n")
    page.keyboard.down("u")
    page.keyboard.down("u")  # held, so it repeats
    page.keyboard.up("u")
    page.click(".row:has-text('missed')")
    page.keyboard.type("ync")
    assert not page.is_visible("#chooser")
    page.reload()
    answers = ["yes,", "no,", "no,reversing beeps", "unsure,"]
    expected = [SAVED_HEADER, *map(",".join, zip(ROWS, answers, strict=True)), ""]
    assert saved(page) == "\n".join(expected)
    assert page.inner_text("#tally") == "4 of 4 judged"

    page.goto(written(tmp_path, ROWS[:3]))
    assert page.inner_text("#tally") == "0 of 3 judged"
    page.keyboard.down("y")
    page.keyboard.down("y")
    page.reload()
    assert (page.inner_text("#tally"), page.inner_text("#position")) == ("1 of 3 judged", "2 of 3")


def test_a_table_loads_whole_or_not_at_all(page, report):
    page.goto(report)
    page.keyboard.press("u")
    rows = ["a.wav;1;1,5;horn;0,95;Yes;", "a.wav;2;2,25;siren;0,9;;", "b.wav;5;6;owl;;no;fox"]
    table = "\r\n".join(["\ufeff" + SAVED_HEADER.replace(",", ";"), *rows])
    assert "row 5, “perhaps”" in load(page, table + "\r\na.wav;4;4,5;siren;;perhaps")
    assert "no column “correct”" in load(page, "\n".join([HEADER, *ROWS]))
    assert saved(page).splitlines()[1:] == [f"{ROWS[0]},unsure,"]
    assert "Changed: 1" in load(page, table)
    assert saved(page).splitlines()[1:] == [f"{ROWS[0]},yes,", "b.wav,5,6,owl,,no,fox"]
    page.keyboard.press("z")
    assert saved(page).splitlines()[1:] == [f"{ROWS[0]},unsure,"]


def test_without_storage_it_says_so_and_still_saves(page, report):
    page.add_init_script("Storage.prototype.setItem = () => { throw new DOMException('full'); }")
    page.goto(report)
    assert page.is_visible("#no-storage")
    page.keyboard.press("y")
    assert saved(page).splitlines()[1:] == [f"{ROWS[0]},yes,"]


def test_filters_and_orders_act_on_events_and_hold_after_back(page, report):
    page.goto(report)
    assert not page.is_visible("#no-storage")
    assert "Event F1\n0.57" in page.inner_text("#headline")
    page.select_option("[name=order]", "lowest")
    page.select_option("[name=label]", "horn")
    assert listed(page) == ["horn 0.800 false alarm", "horn 0.950", "horn  missed"]
    page.fill("[name=least]", "0.9")
    page.goto("about:blank")
    page.go_back()
    assert page.input_value("[name=label]") == "horn"
    assert listed(page) == ["horn 0.950", "horn  missed"]
    page.select_option("[name=label]", "")
    page.select_option("[name=show]", "false")
    assert listed(page) == ["siren 0.900 false alarm"]
    page.select_option("[name=show]", "yes")
    page.keyboard.press("y")
    assert (page.is_visible("#nothing"), page.inner_text("#tally")) == (True, "0 of 4 judged")


@pytest.mark.parametrize(
    ("rate", "seconds", "onset", "offset", "slowing"),
    [(4000, 44, 2, 42, 1), (250_000, 1, 0.5, 0.503, 8)],
)
def test_an_event_plays_whole(page, tmp_path, rate, seconds, onset, offset, slowing):
    page.add_init_script(NOTE_WHAT_PLAYS)
    page.goto(written(tmp_path, [f"a.wav,{onset},{offset},call,0.9"], seconds, rate))
    assert page.evaluate("document.querySelector('#picture').naturalWidth") > 0
    assert page.inner_text("#speed :checked") == {1: "as recorded", 8: "8× slower"}[slowing]  # noqa: RUF001
    page.keyboard.press("e")
    first, length, whole, speed = page.wait_for_function("() => played[0]").json_value()
    assert (length, speed) == (pytest.approx((offset - onset) * slowing), 1)
    assert first + length / 2 == pytest.approx(whole / 2, abs=0.03)


def test_names_stay_text_in_the_page_and_in_the_table(page, tmp_path):
    name, other = '=<b>&amp; {excerpts}, "x".wav', '@SUM(1;2), "鳥"'
    label = "+</script><img id=bad src=x> " + "ウグイスのさえずり" * 12 + "W" * 80
    row = "\"'{}\",1.000,2.000,'{},0.900".format(name.replace('"', '""'), label)
    truth = Labels.from_events({name: [Event(1, 2, "夜鷹")]})
    page.goto(written(tmp_path, [row], name=name, reference=truth))
    assert page.locator("#bad, b").count() == 0
    assert page.text_content("#label") == label
    assert page.text_content("#place").startswith(name)
    assert label in page.text_content("#confusions")
    page.keyboard.press("c")
    page.fill("#typed", other)
    page.keyboard.press("Enter")
    for width in (1280, 380):
        page.set_viewport_size({"width": width, "height": 720})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    table = saved(page)
    assert table.startswith(f"{SAVED_HEADER}\n{row},no,")
    assert list(csv.reader(table.splitlines()))[1][-1] == "'" + other.replace(";", "\\;")
    page.keyboard.press("z")
    load(page, table)
    assert listed(page)[0] == f"{label} 0.900 → {other}"


def test_text_has_contrast_and_focus_shows(page, report):
    page.goto(report)
    page.click("#right")
    page.keyboard.press("Space")  # plays, and does not press that button again
    assert page.inner_text("#tally") == "1 of 4 judged"
    page.keyboard.type("nucx\n")
    assert page.evaluate(LEAST_CONTRAST) >= 4.5
    page.focus("header a")
    reached = set()
    while "rows" not in reached:
        page.keyboard.press("Tab")
        name, outline = page.evaluate(
            "[document.activeElement.id, getComputedStyle(document.activeElement).outline]"
        )
        assert "solid 3px" in outline
        reached.add(name)
    assert {"save", "load", "play", "right", "undo"} <= reached


def test_a_header_alone_gives_an_empty_report(page, tmp_path):
    page.goto(written(tmp_path, []))
    page.keyboard.type("y cs")
    assert page.inner_text("#coverage") == "There are no detections."
    assert not page.is_visible("#review")
