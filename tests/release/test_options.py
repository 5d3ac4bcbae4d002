"""Every command, option, variable and key that a release accepted is still accepted."""
import pytest

from . import probes
from .recordings import RELEASES, load

each_release = pytest.mark.parametrize("release", RELEASES)


@pytest.mark.parametrize("release, command", [(release, command) for release in RELEASES
                                              for command in load(release, "options")["commands"]])
def test_command_takes_each_of_its_options_in_each_spelling(host, release, command):
    recorded = load(release, "options")
    spelt = {name: probes.spellings(name, recorded["options"][name])
             for name in recorded["commands"][command]}
    for name in probes.ANSWER_AT_ONCE:
        for words in spelt.pop(name):
            assert probes.takes_words(host, command, words)
    assert probes.takes_words(host, command, [word for spellings in spelt.values()
                                              for words in spellings for word in words])


@each_release
def test_each_variable_is_read(host, release):
    options = [o for o in load(release, "options")["options"].values() if o["variable"]]
    assert options
    assert not [option["variable"] for option in options
                if not probes.takes_variable(host, option["variable"], option["argument"])]


@each_release
def test_each_key_is_accepted_at_the_top_and_in_a_section(host, release):
    options = {name: o for name, o in load(release, "options")["options"].items() if o["key"]}
    assert options
    assert not [name for name, option in options.items()
                if not probes.takes_key(host, name, option["argument"])]


@pytest.mark.parametrize("command", ["status", *probes.OPERANDS])
def test_the_probe_notices_an_option_that_is_not_accepted(host, command):
    for words in (["--no-such-option"], ["-Z"], ["--policy", "never"], ["--cluster"]):
        assert not probes.takes_words(host, command, words)


def test_the_probes_notice_a_command_variable_or_key_that_is_not_accepted(host):
    assert not probes.takes_words(host, "no-such-command", [])
    assert not probes.takes_variable(host, "BOWOUT_NO_SUCH_OPTION", "TEXT")
    assert not probes.takes_variable(host, "BOWOUT_POLICY", "keep|never")
    assert not probes.takes_key(host, "no-such-option", "TEXT")
    assert not probes.takes_key(host, "policy", "keep|never")
