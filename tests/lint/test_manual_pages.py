"""The manual stays short, and every link and every mention of a page leads somewhere."""
import re

from lab import ROOT

WORDS_MAX = 22_000
DEVELOPERS = ROOT / "docs/internals"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for target in re.findall(r"\]\(((?!https?:)[^)\s]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def test_the_operators_manual_keeps_to_its_length():
    """Counted as `wc -w` does."""
    words = {page.name: len(page.read_text().split())
             for page in PAGES if DEVELOPERS not in page.parents}
    assert sum(words.values()) <= WORDS_MAX, words


def test_every_link_leads_to_a_file_and_a_heading():
    assert not [f"{page.name}: {path.name}#{anchor}"
                for page in [*PAGES, ROOT / "CHANGELOG.md"] for path, anchor in links(page)
                if not path.exists() or (anchor and anchor not in anchors(path))]


def test_every_page_can_be_reached_from_the_readme():
    reached, waiting = set(), [ROOT / "README.md"]
    while waiting:
        page = waiting.pop()
        if page in PAGES and page not in reached:
            reached.add(page)
            waiting += [path for path, _ in links(page)]
    assert set(PAGES) - reached == {ROOT / "docs/architecture.md"}  # which only points on


def test_the_sources_name_only_pages_that_exist():
    files = [ROOT / "configure.ac", *(path for folder in ("src", "contrib", "debian")
                                      for path in (ROOT / folder).rglob("*") if path.is_file())]
    assert not [f"{file.name}: {name}" for file in files
                for name in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text(errors="replace"))
                if not (ROOT / name).exists()]
