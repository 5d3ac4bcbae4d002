"""The benchmark still runs and reports truthfully. No figure is judged here."""
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import report
from lab import server_program
from scenarios import Figure


def test_a_short_run_writes_the_page_and_the_chart(tmp_path):
    server_program("etcd")
    subprocess.run([Path(__file__).with_name("run"), "drain", "gap-healthy", "--repeats=1",
                    "--out", tmp_path], check=True)
    page = (tmp_path / "performance.md").read_text()
    assert re.search(r"^\| Write gap, healthy etcd .* 1 \|$", page, re.M) and "## Method" in page
    assert "Write gap, healthy etcd" in "".join(
        ElementTree.parse(tmp_path / "performance.svg").getroot().itertext())


def test_a_row_gives_medians_ranges_and_an_honest_verdict():
    figure = Figure("Gap", "ms", "SIGTERM", 0.1, ours=[30, 10, 500], baseline=[100, 200, 1500])
    assert report.row(figure) == ("| Gap | 30 ms (10 to 500) | SIGTERM: 200 ms (100 to 1500) "
                                  "| 0.15 | 0.1: **missed** | 3 |")
    figure.target = 0.15
    assert "0.15: met" in report.row(figure)


def test_new_figures_replace_their_own_rows_and_keep_the_others():
    def gap(title, value):
        return Figure(title, "ms", "SIGTERM", ours=[value], baseline=[100])

    old = [report.row(gap(title, 1)) for title in ("Gap, etcd", "Gap, Nomad", "Drain")]
    new = [gap("Gap, etcd", 2), gap("Gap, Consul", 3)]
    rows = report.merged(old, new)
    assert rows == [report.row(new[0]), old[1], report.row(new[1]), old[2]]
    assert ">3 ms, bowout<" in report.chart(rows) and ">100 ms, SIGTERM<" in report.chart(rows)
