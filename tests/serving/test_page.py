"""Tests of the web page in Chromium."""

import os
import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

import gigr
from gigr.serving.languages import LanguagePair
from gigr.serving.page import render_page_files
from gigr.translation.results import GlossWarning, Link, Result, Translation

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def shared_page(browser):
    return browser.new_page(viewport={"width": 320, "height": 640})


@pytest.fixture
def page(shared_page, client):
    """The loaded page. Teardown asserts that it had no error, dialog or external request."""
    violations = []
    listeners = {
        "pageerror": lambda error: violations.append(error),
        "dialog": lambda dialog: (violations.append(dialog), dialog.dismiss()),
        "console": lambda message: (
            "Content Security Policy" in message.text and violations.append(message.text)
        ),
        "request": lambda request: (
            request.url.startswith(("http://127.0.0.1:", "data:")) or violations.append(request)
        ),
    }
    for event, listener in listeners.items():
        shared_page.on(event, listener)
    shared_page.goto(client.url)
    yield shared_page
    for event, listener in listeners.items():
        shared_page.remove_listener(event, listener)
    assert not violations


@pytest.fixture
def create_translator(translator):
    """A function that returns a translator with the given metadata fields overridden."""

    def create_translator(**metadata):
        model = gigr.Translator(translator.models)
        model.facts = model.facts.model_copy(update=metadata)
        return model

    return create_translator


def assert_accessible(page):
    audit = Axe().run(page)
    assert not audit.violations_count, audit.generate_report()


def test_typing_shows_translations_graphs_and_warnings(page, translator):
    lines = ["IX-1P NOT-WANT TEA", "IX-3P SEE RÍCE"]
    expect(page.get_by_label("Glosses")).to_be_focused()
    expect(page.locator("#examples")).to_be_hidden()
    page.keyboard.type("\n\n".join(lines))
    announcement = "They see rice. Check this. Confidence 96%. Warning: RÍCE: read as RICE."
    expect(page.get_by_role("status")).to_have_text(announcement)
    expect(page.locator(".translation")).to_have_text(["I do not want tea.", "They see rice."])
    expect(page.locator(".status")).to_have_text(["Confidence 96%", "Check this. Confidence 96%"])
    expect(page.locator(".needs-review .warnings li")).to_have_text(["RÍCE: read as RICE"])
    alternatives = [text for nbest in translator.nbest(lines, 4) for text, _ in nbest[1:]]
    expect(page.locator(".alternatives li")).to_have_text(alternatives)
    expect(page.get_by_role("img")).to_have_count(3)
    page.get_by_text("Details").first.click()
    graph = "NOT-WANT: NOT, negation; WANT, lexical, root; modification from NOT to WANT"
    expect(page.get_by_role("img").nth(1)).to_have_attribute("alt", graph)
    page.get_by_label("Glosses").clear()
    expect(page.locator("article")).to_have_count(0)


def test_caption_is_replaced_by_translation_after_debounce(browser, client):
    with browser.new_page() as page:
        page.clock.install(time=0)
        page.goto(client.url)
        page.clock.pause_at(60)
        paragraphs = page.locator(".result p")
        page.keyboard.type("IX-1P NOT-WANT TEA NO")
        expect(paragraphs).to_have_text(["Unfinished", "I do not want"])
        for _ in " NO":
            page.keyboard.press("Backspace")
        page.clock.run_for(800)
        expect(paragraphs).to_have_text(["Confidence 96%", "I do not want tea."])
        page.keyboard.type(" ")  # The shorter caption must not replace the translation.
        expect(paragraphs).to_have_text(["Unfinished", "I do not want tea."])
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.type("IX-3P")
        expect(paragraphs).to_have_text(["Unfinished", ""])
        page.keyboard.type(" SEE RICE.")
        page.clock.run_for(40)
        expect(paragraphs).to_have_text(["Confidence 96%", "They see rice."])


def test_aligned_words_and_glosses_are_highlighted_together(browser, client):
    with browser.new_page(has_touch=True) as page:
        page.goto(client.url)
        page.get_by_label("Glosses").fill("IX-3P SEE fs-𐐀𐐁 . IX-1P SEE TEA")
        highlighted, words = (
            page.locator(".highlighted"),
            page.locator(".translation [data-positions]"),
        )
        expect(words).to_have_text(["see", "𐐀𐐩", "see", "tea"])
        page.keyboard.press("Tab")
        expect(page.get_by_role("button", name="SEE gives see").first).to_be_focused()
        expect(highlighted).to_have_text(["see", "SEE gives see"])
        expect(words.first).to_have_class("highlighted")
        words.last.hover()
        expect(highlighted).to_have_text(["tea", "TEA gives tea"])
        page.locator("h1").hover()
        expect(highlighted).to_have_count(0)
        page.get_by_role("button", name="fs-𐐀𐐁").tap()
        expect(highlighted).to_have_text(["𐐀𐐩", "fs-𐐀𐐁 gives 𐐀𐐩"])
        words.last.tap()
        expect(highlighted).to_have_text(["tea", "TEA gives tea"])


def test_added_words_and_low_confidence_flag_sentence(page, start_server):
    def build_added_word_result(text, word):
        warning = GlossWarning("added", word, f"{word}: nothing signed says so")
        return Result([Translation(text, 0)], [warning], 0.9)

    results = [
        build_added_word_result("𐐀 Rain, on a train in the rain.", "rain"),
        build_added_word_result("明天下雨", "雨"),
        *(Result([Translation("Tea.", 0)], [], confidence) for confidence in (0.49, 0.5)),
    ]
    page.goto(start_server(translate_clips=lambda clips, nbest: results).url)
    page.get_by_label("Glosses").fill("A\nB\nC\nD")
    expect(page.locator(".translation")).to_have_text([result.text for result in results])
    expect(page.locator(".translation mark")).to_have_text(["Rain", "rain", "雨"])
    expect(page.locator("article")).to_have_class(["needs-review"] * 3 + [""])
    for color_scheme in ("light", "dark"):
        page.emulate_media(color_scheme=color_scheme)
        assert_accessible(page)


def test_empty_page_shows_model_examples(page, start_server, create_translator):
    page.goto(start_server(create_translator(examples=["IX-3P SEE RICE", '"><b>TEA</b>'])).url)
    examples = page.get_by_role("region", name="Try an example").get_by_role("button")
    expect(examples).to_have_text(["IX-3P SEE RICE", '"><b>TEA</b>'])
    assert_accessible(page)
    examples.first.click()
    expect(page.locator(".translation")).to_have_text("They see rice.")
    expect(page.get_by_label("Glosses")).to_be_focused()
    expect(examples).to_have_count(0)
    page.get_by_label("Glosses").clear()
    expect(examples).to_have_count(2)


def test_only_public_corpus_name_is_shown(create_translator):
    def render_files(corpus, **metadata):
        return render_page_files(
            create_translator(corpus=corpus, **metadata).facts, LanguagePair(None, False)
        )

    assert "Trained on phoenix14t" in render_files("phoenix14t", licence="CC BY-NC-SA 3.0")["/"][0]
    assert render_files("maria-interview.eaf") == render_files("unnamed")


def test_markup_is_escaped(page, start_server, create_translator):
    glosses = ["<script>alert(1)</script>", "<img/src=x/onerror=alert(2)>", '"></svg>&amp;#%']
    line = " ".join(["SEE", *glosses])
    links = [Link(glosses[0], 4, 4 + len(glosses[0]), glosses[0], 1)]
    warnings = [GlossWarning("added", glosses[1], glosses[2])]
    result = Result([Translation(line, 0)] * 2, warnings, 0.9, links)
    page.goto(
        start_server(
            create_translator(caveat=glosses[1]), translate_clips=lambda clips, nbest: [result]
        ).url
    )
    page.get_by_label("Glosses").fill(line)
    expect(page.locator("article h2, .translation, .alternatives")).to_have_text([line] * 3)
    expect(page.locator("mark, .warnings")).to_have_text(glosses[1:])
    expect(page.locator(".links")).to_have_text(f"{glosses[0]} gives {glosses[0]}")
    expect(page.locator("footer")).to_contain_text(glosses[1])
    assert page.locator("body script, body svg, img:not(.graph img)").count() == 0
    decode_images_script = "Promise.all([...document.images].map((image) => image.decode()))"
    assert len(page.evaluate(decode_images_script)) == 4


@pytest.mark.parametrize("color_scheme", ["light", "dark"])
def test_page_fits_narrow_viewport_and_is_accessible(page, color_scheme):
    page.emulate_media(color_scheme=color_scheme)
    page.get_by_label("Glosses").fill(f"IX-1P-GIVE-3P-CONT TEA {'RYCE' * 10}")
    expect(page.locator(".graph[tabindex]")).to_have_count(2)  # Focusable for keyboard scrolling.
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    for selector in (".needs-review .status", ".needs-review .translation"):
        expect(page.locator(selector)).to_be_in_viewport(ratio=1)
    page.keyboard.press("Tab")
    expect(page.locator(".highlighted")).not_to_have_count(0)
    assert_accessible(page)


def test_error_replaces_previous_translation(page):
    field, alert = page.get_by_label("Glosses"), page.get_by_role("alert")
    field.fill("\n".join(["ZZZ " * 250] * 5))
    expect(alert).to_have_text("No graphs: q has 1,250 components, and the limit is 1,000.")
    expect(page.locator(".needs-review")).to_have_count(5)
    field.fill("A" * 1000 + ".")
    expect(alert).to_contain_text("No translation: line 1 has 1,001 characters")
    expect(page.locator("article")).to_have_count(0)
    page.route("**/translate", lambda route: route.abort(), times=1)
    field.fill("TEA.")
    expect(alert).to_have_text("No translation: the server is not responding.")
    field.fill("IX-3P SEE RICE")
    expect(page.locator(".translation")).to_have_text("They see rice.")
    expect(alert).to_be_empty()


def test_stale_request_is_cancelled(page, busy_server):
    client, blocker = busy_server
    page.goto(client.url)
    page.get_by_label("Glosses").fill("TEA\nTEA")
    client.wait_for_health(queued=2)
    page.get_by_label("Glosses").fill("IX-3P SEE RICE")
    client.wait_for_health(queued=1)
    blocker.released.set()
    expect(page.locator(".translation")).to_have_text("They see rice.")
    expect(page.get_by_role("alert")).to_be_empty()


def test_reverse_model_shows_graphs_of_output(page, start_server, reverse_translator):
    page.goto(start_server(reverse_translator).url)
    expect(page).to_have_title("Text to glosses · gigr")
    page.get_by_label("Text").fill("IX-3P SEE RICE")
    expect(page.get_by_role("img").first).to_have_attribute("alt", "They: They, lexical, root")
