"""The links between the manual's pages."""

import re


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def dead_links(pages):
    """Those that lead to no file, or to no heading in it."""
    links = [(page, link) for page in pages for link in re.findall(r"\]\(([^):\s]+)\)", page.read_text())]
    assert links
    dead = []
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            dead.append(f"{page}: {link}")
    return dead
