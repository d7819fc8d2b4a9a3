"""Finds relative links, anchors and includes that lead nowhere. mdBook builds a book in spite of them."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

FENCE = re.compile(r"^[ \t>]*(`{3,}|~{3,}).*?^[ \t>]*\1", re.MULTILINE | re.DOTALL)
CODE_SPAN = re.compile(r"(`+)(?:(?!\n\n).)+?\1", re.DOTALL)
LINKS = [
    re.compile(r"\]\(\s*<?([^\s)>]+)"),  # [text](target)
    re.compile(r"^ {0,3}\[[^\]^][^\]]*\]:[ \t]*<?([^\s>]+)", re.MULTILINE),  # [label]: target
    re.compile(r'<[^<>]*\b(?:href|src)="([^"]+)"'),
]
HEADING = re.compile(r"^[ >]*#{1,6} +(.+?)(?: *\{ *#([^\s}]+)[^}]*\})?[ #]*$", re.MULTILINE)
HTML_ID = re.compile(r'<[^<>]*\b(?:id|name)="([^"]+)"')
INCLUDE = re.compile(r"(?<!\\)\{\{\s*#(?:include|rustdoc_include|playground)\s+([^\s:}]+):?([^\s}]*)[^}]*\}\}")


def problems(readme: Path, book: Path) -> Iterator[str]:
    """`book` is the folder that holds SUMMARY.md."""
    summary = book / "SUMMARY.md"
    chapters = {locate(summary, link) for link in links(summary)}
    for page in [readme, *sorted(book.rglob("*.md"))]:
        for link in links(page):
            target, anchor = locate(page, link), unquote(urlsplit(link).fragment)
            if not target.exists():
                yield f"{page}: {link}: no such file"
            elif anchor and target.suffix == ".md" and anchor not in anchors(target):
                yield f"{page}: {link}: no such anchor"
            elif page != readme and not target.is_relative_to(book):
                yield f"{page}: {link}: outside the built book"
            elif page != readme and target.suffix == ".md" and target not in chapters:
                yield f"{page}: {link}: not a chapter in SUMMARY.md"
        if page != readme:
            yield from include_problems(page)


def include_problems(page: Path) -> Iterator[str]:
    for name, part in INCLUDE.findall(page.read_text()):
        source = page.parent / name
        if not source.is_file():
            yield f"{page}: include {name}: no such file"
        elif not has_part(source.read_text(), part):
            yield f"{page}: include {name}: no part {part}"


def has_part(text: str, part: str) -> bool:
    """A part is a range of lines, perhaps open at either end, or the name of an anchor."""
    if re.fullmatch(r"\d*:?\d*", part):
        return all(int(line) <= len(text.splitlines()) for line in part.split(":") if line)
    return all(part in re.findall(rf"{mark}:\s*([\w-]+)", text) for mark in ("ANCHOR", "ANCHOR_END"))


def links(page: Path) -> list[str]:
    """The page's relative links."""
    prose = CODE_SPAN.sub("", FENCE.sub("", page.read_text()))
    found = [link for pattern in LINKS for link in pattern.findall(prose)]
    return [link for link in found if not urlsplit(link).scheme and not urlsplit(link).netloc]


def locate(page: Path, link: str) -> Path:
    path = unquote(urlsplit(link).path)
    target = (page.parent / path).resolve() if path else page
    return target.with_suffix(".md") if target.suffix == ".html" and not target.exists() else target


def anchors(page: Path) -> set[str]:
    text = FENCE.sub("", page.read_text())
    found = set(HTML_ID.findall(text))
    seen: Counter[str] = Counter()
    for title, explicit in HEADING.findall(text):
        words = re.sub(r"\]\([^)]*\)", "", title).lower()
        slug = explicit or re.sub(r"[^\w -]", "", words).replace(" ", "-")
        found.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
        seen[slug] += 1
    return found
