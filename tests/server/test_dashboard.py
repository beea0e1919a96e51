import re
from itertools import combinations

from playwright.sync_api import expect

from tests.server.support import live, neighbours, trained
from tests.support import topical

MARKUP = "<img src=x onerror=alert(1)><script>alert(1)</script>"
expect.set_options(timeout=60_000)


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    page.get_by_role("searchbox").press("Enter")


def test_it_shows_a_model_as_it_learns_and_markup_stays_text(page):
    model, requests = trained(), []
    page.on("request", lambda request: requests.append(request.url))
    with live(model) as client:
        page.goto(str(client.base_url))
        expect(page.locator("#status")).to_have_text("Live")
        expect(page.locator("#lag .value")).to_have_text("1.23K records unread")
        model.update([[MARKUP, "t2w1", "t2w2", "t2w3"]] * 200)
        expect(page.locator("#arrivals .token")).to_have_text([MARKUP])
        expect(page.locator("#moves li > .token").first).to_have_text(re.compile("t2w[123]"))
        expect(page.locator("#loss .line")).to_have_count(1)

        page.locator("#arrivals .token").click()
        expect(page.locator("#map .query")).to_have_text(MARKUP)
        search(page, "T5W5!")
        expect(page.locator("#neighbours .token")).to_have_text(neighbours(client, "t5w5", 12))
        search(page, f"{MARKUP}?")
        expect(page.locator("#search-note")).to_contain_text(f"'{MARKUP}?' has no vector")
        assert page.locator("main img, main script").count() == 0
        assert all(url.startswith(str(client.base_url)) for url in requests)
    expect(page.locator("#status")).to_have_text("Cannot reach the server")


def test_it_asks_for_the_token_and_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 800})
    with live(trained([["t1w1", "long" * 200, "t1w2"]] * 200), token="hunter2") as client:
        page.goto(f"{client.base_url}/#q={'long' * 200}")
        for token in ["wrong", "hunter2"]:
            expect(page.locator("main")).to_be_hidden()
            page.get_by_label("Token", exact=True).fill(token)
            page.keyboard.press("Enter")
            expect(page.locator("#sign-in-note")).to_contain_text("refused")
        expect(page.locator("#map .token")).to_have_count(25)
        assert "hunter2" not in page.url
        assert page.locator("html").evaluate("page => page.scrollWidth") == 360
        boxes = page.locator("#map .token").evaluate_all("all => all.map(one => one.getBoundingClientRect())")
        for a, b in combinations(boxes, 2):
            assert (
                a["right"] <= b["left"]
                or b["right"] <= a["left"]
                or a["bottom"] <= b["top"]
                or b["bottom"] <= a["top"]
            )


def test_it_shows_senses_and_marks_the_one_that_fits(page):
    model = trained(senses=2)
    for seed in range(3):
        model.update([[*r, "bank"] if r[0][:2] in ("t1", "t2") else r for r in topical(1500, seed=seed)])
    with live(model) as client:
        page.goto(f"{client.base_url}/#q=bank")
        expect(page.locator("#sense-list li")).to_have_count(2)
        for topic in ("t1", "t2"):
            search(page, f"bank {topic}w1 {topic}w2")
            expect(page.locator("#sense-list [aria-current=true] .token").first).to_contain_text(topic)
        search(page, "unseen")
        expect(page.locator("#senses")).to_be_hidden()


def test_a_text_shows_the_senses_of_its_rarest_word_that_has_several():
    model = trained([["rare", "t1w1"]] * 2, senses=2, sense_words=201)
    for seed in range(3):
        model.update([[*r, "bank"] for r in topical(1500, seed=seed)])
    several = [word for word in model.wv if len(model.wv.senses.of(word, 0)) > 1]
    assert several[0] == "bank" and "rare" in model.wv and "rare" not in several
    with live(model) as client:
        for text, word in [
            (f"bank rare {several[-1]} unseen", several[-1]),
            (f"{several[-1]} {several[1]} bank", several[-1]),
            ("rare, Bank", "bank"),
        ]:
            assert client.get("/dashboard/senses", params={"query": text}).json()["word"] == word
        assert client.get("/dashboard/senses?query=rare").json() is None
