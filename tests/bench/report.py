"""The benchmark's figures as Markdown tables and an SVG chart."""
import contextlib
import os
import re
from html import escape
from pathlib import Path

from lab import Missing, server_version

BEGIN, END = "<!-- figures: written by tests/bench/run -->", "<!-- end of figures -->"
PAGE = "docs/performance.md"
# The rows that the README repeats, and what it calls them.
HEADLINES = {
    "Reboot of three etcd machines at once: time without writes":
        "Time in pauses of over 50 ms: three etcd machines reboot at once",
    "Write gap, Consul 1.16 leader, default timers": "Pause in writes: Consul 1.16's leader stops",
    "Write gap, Nomad leader": "Pause in writes: Nomad's leader stops",
    "Write gap, healthy etcd": "Pause in writes: etcd's leader stops",
    "Write gap, etcd's own choice of successor frozen": "The same, with one follower frozen",
    "Failed or slow requests, kube-apiserver: against a serial loop":
        "Failed or slow requests: kube-apiserver",
    "Failed or slow requests, Consul 1.16: against a serial loop":
        "Failed or slow requests: Consul 1.16",
    "Failed or slow requests, Nomad: against a serial loop": "Failed or slow requests: Nomad",
    "Drain of an etcd leader: time": "Draining an etcd leader",
}
OURS, BASELINE, INK = "#1f6fd0", "#a9b1bb", "#1f2328"
SPREAD = re.compile(r"(?:(?P<name>.+): )?(?P<text>(?P<median>\S+)[^(]*) "
                    r"\((?P<low>\S+) to (?P<high>\S+)\)")


def number(value):
    if value >= 100:
        return f"{value:.0f}"
    return f"{value:.3g}" if value >= 1 else f"{value:.2g}"


def spread(figure, samples):
    average = f"{number(figure.average(samples))} {figure.unit}".strip()
    return f"{average} ({number(min(samples))} to {number(max(samples))})"


def target(figure):
    if figure.target is None:
        return ""
    unit = f" {figure.unit}" if figure.unit and not figure.baseline else ""
    return f"{figure.target:g}{unit}: {'met' if figure.met else '**missed**'}"


def row(figure):
    baseline = figure.baseline and f"{figure.baseline_name}: {spread(figure, figure.baseline)}"
    cells = [figure.title, spread(figure, figure.ours), baseline or "",
             number(figure.score) if baseline else "", target(figure), len(figure.ours)]
    return "| " + " | ".join(map(str, cells)) + " |"


HEADER = "| Measure | bowout | Baseline | Ratio | Target | Runs |\n|---|---|---|---|---|---|"


def cells_of(line):
    return [cell.strip() for cell in line.split("|")[1:-1]]


def server_versions():
    for name in ("etcd", "Consul", "Nomad", "Vault"):
        with contextlib.suppress(Missing):
            yield "{} {}.{}.{}".format(name, *server_version(name.lower()))


def hardware():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else os.uname().machine}"


def machine():
    return f"Measured on {hardware()}, with {', '.join(server_versions())}"


def bar(spread_cell, colour, y, scale):
    left, label = 20, f"{spread_cell['text']}, {spread_cell['name'] or 'bowout'}"
    end, low, high = (float(spread_cell[part]) * scale for part in ("median", "low", "high"))
    return (f'<rect x="{left}" y="{y}" width="{max(end, 1):.1f}" height="14" fill="{colour}"/>'
            f'<path d="M{left + low:.1f} {y + 7}H{left + high:.1f}" stroke="{INK}"/>'
            f'<text x="{left + high + 8:.1f}" y="{y + 11}" font-size="12">{escape(label)}</text>')


def chart(rows):
    """A pair of bars for each row that has a baseline, each pair on a scale of its own."""
    parts, y = [], 56
    for title, ours, baseline, *_ in map(cells_of, rows):
        if not baseline:
            continue
        ours, baseline = SPREAD.fullmatch(ours), SPREAD.fullmatch(baseline)
        scale = 500 / max(float(ours["high"]), float(baseline["high"]), 0.001)
        parts += [f'<text x="20" y="{y}" font-weight="bold">{escape(title)}</text>',
                  bar(ours, OURS, y + 7, scale), bar(baseline, BASELINE, y + 24, scale)]
        y += 64
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{y - 8}" role="img" '
        f'font-family="sans-serif" font-size="13" fill="{INK}">',
        "<title>bowout against each baseline</title>",
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="20" y="26">Shorter is better. Bars are medians and lines are ranges; '
        'each pair has its own scale.</text>', *parts, "</svg>\n"])


def merged(rows, figures):
    """A figure takes the place of the row with its title, or else follows the last of its family,
    such as "Write gap"."""
    rows = list(rows)
    for figure in figures:
        titles, family = [cells_of(line)[0] for line in rows], re.split("[,:]", figure.title)[0]
        if figure.title in titles:
            rows[titles.index(figure.title)] = row(figure)
        else:
            kin = [n + 1 for n, title in enumerate(titles) if title.startswith(family)]
            rows.insert(kin[-1] if kin else len(rows), row(figure))
    return rows


def headlines(rows):
    table = ["| Measure | bowout | Without it |", "|---|---|---|"]
    by_title = {cells[0]: cells[1:3] for cells in map(cells_of, rows)}
    for title, label in HEADLINES.items():
        if title in by_title:
            ours, baseline = map(SPREAD.fullmatch, by_title[title])
            name = "" if baseline["name"] == "no bowout" else f" with {baseline['name']}"
            table.append(f"| {label} | {ours['text']} | {baseline['text']}{name} |")
    return table


def section_of(page):
    return re.split(f"{BEGIN}|{END}", page.read_text())[1]


def with_section(page, lines):
    return page.read_text().replace(section_of(page), "\n".join(["", "", *lines, "", ""]))


def write(figures, source, target, whole):
    """Write docs/performance.md, its chart and README.md under `target`, from those under `source`.
    Unless it is a `whole` run, the other rows stay, and so does what they were measured on."""
    page = source / PAGE
    old = section_of(page)
    rows = [*map(row, figures)] if whole else merged(re.findall(r"^\| .*", old, re.M)[1:], figures)
    note = (f"{machine()}, unless a row names another release." if whole
            else re.search("^Measured on .*", old, re.M)[0])
    picture = "![bowout against each baseline](performance.svg)"
    texts = {PAGE: with_section(page, [HEADER, *rows, "", note, "", picture]),
             "docs/performance.svg": chart(rows),
             "README.md": with_section(source / "README.md", headlines(rows))}
    (target / "docs").mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (target / name).write_text(text)
