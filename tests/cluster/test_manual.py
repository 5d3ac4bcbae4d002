"""The manual pages, the completion scripts and docs/ agree with the program."""
import functools
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from lab import BOWOUT, ROOT, bowout, need_program

pytestmark = pytest.mark.no_product
BUILD = Path(BOWOUT).parents[1]
PAGES = [BUILD / "docs/man/bowout.8", BUILD / "docs/man/bowout.conf.5"]
OPTION = re.compile(r"^ +(?:-\w, )?--([a-z][a-z-]*)", re.M)

# Starts an interactive zsh, types a line and a tab, and prints what it offers.
ZSH_DRIVER = r"""zmodload zsh/zpty
zpty shell zsh -fi
zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -uD; LISTMAX=999; echo REA''DY"
zpty -r shell out '*READY*'
zpty -w -n shell "$2"$'\t\C-a'"echo DO''NE "$'\n'
zpty -r shell out '*DONE*'$'\n'
print -r -- $out
zpty -d shell"""


def options_of(command):
    """Those that a command's help describes, and those that it only names."""
    own, rest = bowout(command, "--help").expect(0).out.split("\nOptions:\n")[1].split("the rest:")
    return {*re.findall(r"^  --(\S+)", own, re.M), *re.findall(r"--(\S+)", rest)}


@functools.cache
def commands():
    """{command: its options}, as --help lists them."""
    listing = re.search(r"^Commands:\n((?: .*\n)+)", bowout("--help").expect(0).out, re.M)[1]
    found = {name: options_of(name) for name in re.findall(r"^  ([a-z]+) ", listing, re.M)}
    assert {"drain", "run"} <= set(found) and {"timeout", "listen"} <= found["run"]
    return found


def options():
    return set().union(*commands().values())


def rendered(page):
    text = subprocess.check_output([need_program("mandoc"), "-Tascii", "-Owidth=1000", page])
    return re.sub(".\b", "", text.decode())


def bash_offers(*words):
    script = (f"source {BUILD}/contrib/completion/bowout; COMP_WORDS=(bowout {shlex.join(words)});"
              f'COMP_CWORD={len(words)}; _bowout; printf "%s\\n" "${{COMPREPLY[@]}}"')
    return set(subprocess.check_output(["bash", "-c", script], text=True).split())


def zsh_offers(line):
    return subprocess.check_output([need_program("zsh"), "-fc", ZSH_DRIVER, "zsh",
                                    BUILD / "contrib/completion", line], text=True, timeout=120)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manual_pages_are_well_formed(page):
    done = subprocess.run([need_program("mandoc"), "-Tlint", "-Wwarning", page],
                          capture_output=True, text=True)
    # A date would make the build irreproducible.
    assert [line for line in done.stdout.splitlines() if "date" not in line] == []


def test_the_manual_page_has_every_command_and_option():
    page = rendered(PAGES[0])
    assert not {name for name in commands() if f"\n   bowout {name} " not in page}
    assert not options() - set(OPTION.findall(page[page.index("\nOPTIONS"):]))


def test_the_page_on_the_file_has_every_key_that_the_file_takes(host):
    listed = set(re.findall(r"^ {7}([a-z-]+) = ", rendered(PAGES[1]), re.M))
    assert listed <= options()
    for name in options() - listed:
        host.write("/etc/bowout.conf", f"{name} = true\n")
        host.bowout("status", "--backend", "none").expect(2, "conf:1")


def test_the_reference_has_every_command():
    text = (ROOT / "docs/commands.md").read_text()
    assert not {name for name in commands() if not re.search(rf"`(bowout )?{name}\b", text)}


def test_the_examples_give_each_command_only_options_that_it_takes():
    """`install` takes --unit on Windows alone."""
    pages = {ROOT / "README.md", *(ROOT / "docs").rglob("*.md")} - {ROOT / "docs/windows.md"}
    uses = [(command, option) for page in pages
            for command, rest in re.findall(r"\bbowout ([a-z]+) ([^`&|\n]*)", page.read_text())
            for option in re.findall(r"--([a-z-]+)", rest.partition("-- ")[0])
            if command in commands()]
    assert len(uses) > 30
    assert not [(command, option) for command, option in uses if option not in commands()[command]]


def test_the_help_of_each_command_fits_about_40_lines():
    lengths = {name: len(bowout(name, "--help").out.splitlines()) for name in commands()}
    assert max(lengths.values()) <= 42, lengths


@pytest.mark.parametrize("command, option, default", [
    ("drain", "wait", "0"), ("guard", "wait", "30m"), ("resume", "wait", "5m"),
    ("hook", "wait", "5m"), ("hook", "hold", "0"), ("stop", "kill-after", "15s"),
    ("install", "reboot-hold", "forever")])
def test_the_help_of_a_command_gives_its_own_default(command, option, default):
    shown = " ".join(bowout(command, "--help").out.split())
    assert re.search(rf"--{option} DURATION.*? Default: (.*?)\. ", shown)[1] == default


def test_bash_completes_commands_options_and_values(tmp_path):
    assert bash_offers("") == set(commands())
    for name, its_options in commands().items():
        assert bash_offers(name, "--") >= {f"--{option}" for option in its_options}
    assert bash_offers("status", "--no-res") == set()
    assert bash_offers("stop", "--policy", "le") == {"leave", "leave-on-poweroff"}
    assert bash_offers("stop", "--policy", "=", "k") == {"keep"}
    assert bash_offers("--backend", "etcd", "dr") == {"drain"}
    assert bash_offers("hook", "sto") == {"stop", "stopped"}
    assert bash_offers("drain", "--reason", "") == set()
    (tmp_path / "ca.pem").touch()
    assert bash_offers("drain", "--cacert", f"{tmp_path}/c") == {f"{tmp_path}/ca.pem"}
    assert "printf" in bash_offers("guard", "--", "print")


def test_zsh_completes_commands_options_and_values():
    assert "bowout drain" in zsh_offers("bowout dra")
    assert "--policy=keep" in zsh_offers("bowout stop --policy=k")
    offered = zsh_offers("bowout run --")
    assert not {name for name in commands()["run"] if f"--{name}" not in offered}
