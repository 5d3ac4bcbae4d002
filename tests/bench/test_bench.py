"""The benchmark still runs and reports truthfully. No figure is judged here."""
import re
import runpy
import statistics
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import clients
import report
from figure import SCENARIOS, Figure
from lab import ROOT, ServerError, server_program
from plan import STAGES


def test_a_short_run_writes_the_page_and_the_chart(tmp_path):
    server_program("etcd")
    subprocess.run([Path(__file__).with_name("run"), "drain", "gap-healthy", "--repeats=1",
                    "--out", tmp_path], check=True)
    page = (tmp_path / "docs/performance.md").read_text()
    assert re.search(r"^\| Write gap, healthy etcd .* 1 \|$", page, re.M) and "## Why" in page
    assert "Write gap, healthy etcd" in "".join(
        ElementTree.parse(tmp_path / "docs/performance.svg").getroot().itertext())
    gap = re.search(r"^\| Write gap, healthy etcd \| (\S+ ms)", page, re.M)[1]
    assert f"etcd's leader stops | {gap} |" in (tmp_path / "README.md").read_text()


def test_a_whole_run_has_each_scenario_once():
    runpy.run_path(str(Path(__file__).with_name("run")))
    assert sorted(name for lanes in STAGES for lane in lanes for name in lane) == sorted(
        name for name in SCENARIOS if not name.startswith("commands-"))


def test_the_readme_repeats_the_figures_of_the_page():
    rows = re.findall(r"^\| .*", report.section_of(ROOT / report.PAGE), re.M)[1:]
    table = report.section_of(ROOT / "README.md").strip().splitlines()
    assert table == report.headlines(rows) and len(table) == 2 + len(report.HEADLINES)


def test_a_client_counts_each_request_that_fails_or_is_slow():
    def request(key, serial):
        if (key, serial) == ("client-0", 1):
            raise ServerError("refused")
        if (key, serial) == ("client-1", 1):
            time.sleep(clients.SLOW * 1.1)
    with clients.Clients(request) as running:
        faults = sorted(fault.split(": ")[1] for fault in running.faults)
    assert faults == ["a reply", "refused"]


def test_one_rare_fault_misses_a_target_of_none():
    figure = Figure("Faults", "a roll", "a loop", 0, [0, 0, 0, 1], [0, 0], statistics.mean)
    assert report.row(figure) == ("| Faults | 0.25 a roll (0 to 1) | a loop: 0 a roll (0 to 0) "
                                  "| inf | 0: **missed** | 4 |")
    figure.ours = [0]
    assert "0: met" in report.row(figure) and "0 a roll" in report.chart([report.row(figure)])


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
