"""The sources keep to the layout that docs/internals/architecture.md describes."""
import graphlib
import re

import pytest

from lab import ROOT


def sources(folder=""):
    found = {path: path.read_text() for path in (ROOT / "src" / folder).rglob("*.[ch]")
             if ".pb-c." not in path.name}
    assert found
    return found


def matches(pattern, files):
    return [f"{path.relative_to(ROOT)}: {match[0]}" for path, text in files.items()
            for match in re.finditer(pattern, text)]


def test_includes_are_those_of_the_table_and_point_down_it():
    rows = re.findall(r"^\| `src/(\w+)/` \|.*\|(.*)\|$",
                      (ROOT / "docs/internals/architecture.md").read_text(), re.M)
    order = [folder for folder, _ in rows]
    assert set(order) == {path.parent.name for path in ROOT.glob("src/*/local.mk")}
    for place, (folder, listed) in enumerate(rows):
        used = set(re.findall(r'#include "(\w+)/', "".join(sources(folder).values())))
        assert used - {folder, "util"} == set(re.findall(r"`(\w+)`", listed)), folder
        assert used <= set(order[place:]), folder


def includes():
    """{"cli/main.c": {"util/log.h", ...}, ...}"""
    return {str(path.relative_to(ROOT / "src")): set(re.findall(r'#include "(\w+/.*)"', text))
            for path, text in sources().items()}


def circle(graph):
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return " includes ".join(reversed(error.args[1]))
    return None


def by_folder(graph):
    folders = {}
    for file, included in graph.items():
        folder = file.split("/")[0]
        folders.setdefault(folder, set()).update({h.split("/")[0] for h in included} - {folder})
    return folders


def test_no_folders_include_each_other_in_a_circle():
    assert circle(by_folder(includes())) is None


def test_no_headers_include_each_other_in_a_circle():
    assert circle(includes()) is None


def calls(files):
    """{"a.c": {"b.c", ...}, ...}: the files whose functions and tables each one names."""
    code = {name: re.sub(r'/\*.*?\*/|"(\\.|[^"\\\n])*"', "", text, flags=re.S)
            for name, text in files.items()}
    defined = r"^(?!static|extern|typedef)\w[\w *]*?(\w+)(?:\([^;{]*\)\n\{|(?:\[\])? =)"
    homes = {symbol: name for name, text in code.items()
             for symbol in re.findall(defined, text, re.M)}
    return {name: {homes[word] for word in re.findall(r"(?<![\w.>])(\w+\b(?=\()|[A-Z_]{2,})", text)
                   if word in homes} - {name} for name, text in code.items()}


@pytest.mark.parametrize("other_platform", ["/windows/", "/(linux|systemd)/"])
def test_no_files_call_each_other_in_a_circle(other_platform):
    named = {str(path.relative_to(ROOT / "src")): text for path, text in sources().items()}
    files = {name: text for name, text in named.items() if name.endswith(".c")
             and not re.search(other_platform, name)}
    graph = calls(files)
    assert "server/open.c" in graph["server/local_servers.c"]
    assert circle(graph) is None
    graph["server/server.c"].add("server/open.c")
    assert circle(graph)


def test_a_circle_is_seen_even_through_different_files_of_a_folder():
    graph = {"a/x.c": {"a/x.h", "b/y.h"}, "b/z.c": {"c/w.h"}}
    assert circle(by_folder(graph)) is None
    assert "c includes a" in circle(by_folder({**graph, "c/w.c": {"a/x.h"}}))


def test_only_a_platforms_folders_know_the_system_or_open_files():
    platform = r"(os|init|discover)/(linux|systemd|windows)/"
    others = {path: text for path, text in sources().items()
              if not re.match(platform, str(path.relative_to(ROOT / "src")))}
    assert not matches(rf"_WIN32|{platform}|(?<![\w>.])(fopen|open|stat|opendir)\(", others)


def test_the_core_names_no_product():
    assert not matches(r"(?i)etcd|consul|nomad", sources("core"))


def test_nothing_is_run_by_a_shell_or_copied_without_a_bound():
    assert not matches(r"(?<![\w>.])(system|popen|strcpy|strcat|sprintf|gets)\(", sources())


def test_the_package_asks_for_every_library_that_the_build_does():
    wanted = re.findall(r"^build .*", (ROOT / "tests/packages").read_text(), re.M)
    libraries = set(re.findall(r"\S+-dev\b", " ".join(wanted)))
    assert libraries <= set(re.findall(r"[\w+.-]+", (ROOT / "debian/control").read_text()))
