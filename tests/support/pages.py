"""Parsing of HTML reports."""

from html.parser import HTMLParser


def read_page(path):
    """Return the tags and the text of the HTML file `path`. Assert that it has no external link."""
    tags, text = [], []

    def handle_start_tag(tag, attributes):
        tags.append(tag)
        links = [value for name, value in attributes if name.endswith(("href", "src"))]
        assert all(link.startswith("#") for link in links)

    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = handle_start_tag, text.append
    parser.feed(path.read_text(encoding="utf-8"))
    return tags, "".join(text)
