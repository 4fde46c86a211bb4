import shutil

import numpy as np
import pytest
import soundfile

import milsed
from milsed.audio import read_audio
from milsed.detection.excerpts import make_excerpt
from milsed.labels import Event, Labels
from milsed.report.picks import worth_hearing

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def visit(optional):
    """Opens a file in headless Chromium, offline. Any error or request fails the test."""
    if not shutil.which("chromium"):
        optional("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)

        def opened(path):
            page, faults = browser.new_context(offline=True).new_page(), []
            page.on("pageerror", lambda error: faults.append(error))
            page.on("console", lambda message: faults.append(message.text))
            page.on(
                "request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url)
            )
            page.goto(path.as_uri())
            assert faults == []
            return page

        yield opened
        browser.close()


def test_it_shows_filters_and_plays(visit, demo):
    page = visit(demo / "report.html")
    assert page.locator(".card:visible").count() == 12
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    assert page.locator("#confusions img, #history img, .truth, .lane svg").count() > 24
    f1 = milsed.evaluate(demo / "test_events.tsv", demo / "events.csv")["segment.f1"]
    assert f"Segment F1\n{f1:.2f}" in page.inner_text("#headline")

    event = page.locator(".event").first
    onset = float(event.get_attribute("title").split(", ")[1].split()[0])
    event.click()
    page.wait_for_selector(".head")
    assert page.evaluate("document.querySelector('audio').currentTime") >= onset - 0.11
    page.wait_for_selector(".head", state="detached")
    assert page.evaluate("document.querySelector('audio').played.length") == 1

    page.select_option("#class", "siren")
    assert set(page.locator(".name:visible").all_inner_texts()) == {"siren"}
    page.select_option("#class", "")
    page.fill("#confidence", "0.9")
    shown = [
        float(bar.get_attribute("title").split()[-1])
        for bar in page.locator(".event:visible").all()
    ]
    assert 0 < len(shown) < page.locator(".event").count()
    assert min(shown) >= 0.9


def test_names_stay_text(visit, demo, tmp_path):
    name, label = "<b>&amp; {data}.wav", "</script><img id=bad src=x> $\\x$"
    shutil.copy(demo / "test/test_0000.wav", tmp_path / name)
    labels = Labels.from_events({name: [Event(1, 2, label)]})
    milsed.write_report(labels, tmp_path, tmp_path / "report.html", reference=labels)
    page = visit(tmp_path / "report.html")
    assert page.locator("#bad").count() == 0
    assert page.text_content(".name") == label
    assert page.text_content("h3").startswith(name)


def test_an_archives_excerpts_cover_every_class_and_its_errors():
    common = [Event(20 * n, 20 * n + 1, "car", 0.6 + n / 1e4) for n in range(2000)]
    found = Labels.from_events({"a.wav": [*common, Event(50_000, 50_001, "owl", 0.6)]})
    truth = Labels.from_events({"a.wav": [*common, Event(60_000, 60_003, "fox")]})
    picks = worth_hearing(found, truth, 5)
    assert {(p.reason, p.start) for p in picks} >= {
        ("false owl", 49_998),
        ("missed fox", 59_998),
        ("clear car", 39_978),
    }
    assert len(picks) == 5


def test_an_excerpt_of_a_long_file_has_the_scores_that_the_file_got(model, demo, tmp_path):
    audio = np.concatenate([read_audio(path)[0] for path in sorted(demo.glob("test/*"))[:12]])
    soundfile.write(tmp_path / "long.flac", audio, 32000)
    found = model.detect(tmp_path / "long.flac")
    excerpt = make_excerpt(
        "long.flac", str(tmp_path / "long.flac"), (77.7, 89.7), found.labels, None, model, None
    )
    np.testing.assert_allclose(
        excerpt.scores.values, found.scores().between(77.7, 89.7).values, atol=1e-3
    )
    assert all(
        part in found._repr_html_() for part in ("<table", "data:image/png", "data:audio/mpeg")
    )
