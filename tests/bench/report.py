"""The benchmark's figures as a Markdown table and an SVG chart."""
import contextlib
import os
import re
import statistics
from html import escape
from pathlib import Path

from lab import Missing, server_version

BEGIN, END = "<!-- figures: written by tests/bench/run -->", "<!-- end of figures -->"
OURS, BASELINE, INK = "#1f6fd0", "#a9b1bb", "#1f2328"
SPREAD = re.compile(r"(?:(?P<name>.+): )?(?P<text>(?P<median>\S+)(?: \S+)?) "
                    r"\((?P<low>\S+) to (?P<high>\S+)\)")


def number(value):
    if value >= 100:
        return f"{value:.0f}"
    return f"{value:.3g}" if value >= 1 else f"{value:.2g}"


def spread(samples, unit):
    median = f"{number(statistics.median(samples))} {unit}".strip()
    return f"{median} ({number(min(samples))} to {number(max(samples))})"


def target(figure):
    if figure.target is None:
        return "none"
    unit = f" {figure.unit}" if figure.unit and not figure.baseline else ""
    return f"{figure.target:g}{unit}: {'met' if figure.met else '**missed**'}"


def row(figure):
    baseline = figure.baseline and f"{figure.baseline_name}: {spread(figure.baseline, figure.unit)}"
    cells = [figure.title, spread(figure.ours, figure.unit), baseline or "",
             number(figure.score) if baseline else "", target(figure), len(figure.ours)]
    return "| " + " | ".join(map(str, cells)) + " |"


HEADER = "| Measure | bowout | Baseline | Ratio | Target | Runs |\n|---|---|---|---|---|---|"


def cells_of(line):
    return [cell.strip() for cell in line.split("|")[1:-1]]


def server_versions():
    for name in ("etcd", "Consul", "Nomad"):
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
        scale = 500 / max(float(ours["high"]), float(baseline["high"]))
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


def write(figures, template, folder, whole):
    """Put the figures into the table of a copy of the page `template`, and the chart beside it.
    Only a `whole` run rewrites the line that says what it was measured on."""
    before, old, after = re.split(f"{BEGIN}|{END}", template.read_text())
    rows = merged(re.findall(r"^\| .*", old, re.M)[1:], figures)
    note = (f"Medians, with ranges. {machine()}, unless a row names another release." if whole
            else re.search("^Medians.*", old, re.M)[0])
    section = "\n".join([BEGIN, "", "![bowout against each baseline](performance.svg)", "", HEADER,
                         *rows, "", note, "", END])
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "performance.md").write_text(before + section + after)
    (folder / "performance.svg").write_text(chart(rows))
