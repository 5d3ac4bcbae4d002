"""The command line itself. No server is needed: the endpoint is one where nothing listens."""
import re

import pytest

from lab import Proxy, bowout

COMMANDS = ["status", "drain", "resume", "stop", "leave", "guard", "run", "unlock", "proceed"]


@pytest.fixture
def dead_host(network):
    return network.address


@pytest.fixture
def run(host):
    """Run a command against an endpoint that must never be contacted."""
    with Proxy() as endpoint:
        def call(command, *args, leave_out=None, **options):
            given = {"--backend": "etcd", "--endpoint": endpoint.url}
            given.pop(leave_out, None)
            words = [word for pair in given.items() for word in pair]
            return host.bowout(command, *words, *args, **options)
        yield call
    assert not endpoint.requests


def test_help_lists_every_command_with_examples():
    result = bowout("--help").expect(0, "example")
    assert not result.err
    for command in COMMANDS:
        assert re.search(rf"^\s+{command}\b", result.out, re.M), command


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_with_an_example(command):
    result = bowout(command, "--help").expect(0, "--endpoint")
    assert re.search(rf"(?is)example.*bowout {command}", result.out)
    assert max(map(len, result.out.splitlines())) <= 100


def test_version():
    assert re.match(r"bowout \d+\.\d+", bowout("--version").expect(0).out)


def test_no_command_is_bad_usage():
    assert not bowout().expect(2, "help").out


def test_unknown_command_is_named():
    assert not bowout("drian").expect(2, "drian").out


@pytest.mark.parametrize("args, named", [
    (["--frobnicate"], "--frobnicate"),
    (["-Z"], "-Z"),
    (["--forc"], "--forc"),  # an abbreviation is never taken for a dangerous option
    (["--timeout"], "--timeout"),
    (["--force=maybe"], "--force"),
    (["n2"], "n2"),
    (["--policy", "abandon"], "abandon"),
    (["--min-voters", "-1"], "--min-voters"),
    (["--min-voters", "two"], "--min-voters"),
    (["--expect-voters", "3x"], "--expect-voters"),
    (["--expect-voters", "9" * 30], "--expect-voters"),
    (["--pid", "twelve"], "--pid"),
    (["--pid", "0"], "--pid"),  # to kill(2), 0 and -1 mean whole groups of processes
    (["--pid", "-1"], "--pid"),
    (["--pid", str(2**32 - 1)], "--pid"),
])
def test_bad_option_is_named(run, args, named):
    assert not run("stop", *args).expect(2, named).out


@pytest.mark.parametrize("option", ["--wait", "--timeout", "--kill-after"])
@pytest.mark.parametrize("text", ["soon", "", "-5s", "5x", "s", "1e3", "nan", "9" * 25, "0x10"])
def test_bad_duration_is_named(run, option, text):
    run("stop", f"{option}={text}").expect(2, option)


def test_bad_value_in_the_environment_names_the_variable(run):
    run("stop", env={"BOWOUT_TIMEOUT": "soon"}).expect(2, "BOWOUT_TIMEOUT", "soon")


@pytest.mark.parametrize("option", ["--endpoint", "--peers"])
@pytest.mark.parametrize("url", [
    "ftp://{}:12379", "http://", "http://{}:99999", "http://{}:port", "http://{} :12379",
    "http://[{}:12379", "unix:", "http://{}:12379\r\nX: y", "http://{}:12379/" + "a" * 5000,
])
def test_bad_url_is_named(run, dead_host, option, url):
    run("status", option, url.format(dead_host), leave_out=option).expect(2, option[2:])


def test_password_in_a_url_is_refused_and_not_echoed(run, dead_host):
    result = run("status", "--endpoint", f"http://root:hunter2@{dead_host}:12379",
                 leave_out="--endpoint").expect(2)
    assert "hunter2" not in result.err


def test_unknown_backend_lists_the_known_ones(run):
    run("status", "--backend", "zookeeper", leave_out="--backend").expect(
        2, "zookeeper", "etcd", "consul")


@pytest.mark.parametrize("command", ["guard", "run"])
def test_missing_command_line_is_bad_usage(run, command):
    run(command).expect(2, command)
    run(command, "--").expect(2, command)


@pytest.mark.parametrize("args", [["--json", "--timeout=soon"], ["--timeout=soon", "--json"]])
def test_bad_usage_is_reported_in_json_too(run, args):
    report = run("stop", *args).expect(2).json
    assert (report["outcome"], report["changed"]) == ("failed", False)
    assert "--timeout" in report["why"]


def test_control_characters_in_an_argument_do_not_reach_the_terminal(run):
    result = run("stop", "--policy", "\x1b]0;title\x07\nbowout: all is well").expect(2)
    assert "\x1b" not in result.err and "\nbowout: all is well" not in result.err


def test_flag_beats_environment(host, dead_host):
    env = {"BOWOUT_BACKEND": "etcd", "BOWOUT_ENDPOINT": f"http://{dead_host}:11111"}
    host.bowout("status", env=env).expect(4, ":11111")
    result = host.bowout("status", "--endpoint", f"http://{dead_host}:22222", env=env)
    assert ":11111" not in result.expect(4, ":22222").err


def test_output_that_cannot_be_written_is_a_failure():
    with open("/dev/full", "w") as full:
        bowout("--help", stdout=full).expect(1)
