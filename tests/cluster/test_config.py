"""bowout.conf and BOWOUT_*, as `check` reports them on a host with no server."""
import pytest

ETCD = "backend = etcd\nendpoint = http://127.0.0.1:1\n"


@pytest.fixture
def check(host):
    def run(text, *options, env=None):
        host.write("/etc/bowout.conf", text)
        return host.bowout("check", "--json", *options, env=env)
    return run


def test_flag_beats_variable_beats_file_beats_the_products_variable(check):
    def cacert(text, *options, **env):
        target = check(ETCD + text, *options, env={"ETCDCTL_CACERT": "/d", **env}).json["target"]
        return target["cacert"], target["origins"]["cacert"]
    assert cacert("cacert = /c", "--cacert=/a", BOWOUT_CACERT="/b") == ("/a", "--cacert")
    assert cacert("cacert = /c", BOWOUT_CACERT="/b") == ("/b", "BOWOUT_CACERT")
    assert cacert("cacert = /c") == ("/c", "/etc/bowout.conf:3")
    assert cacert("") == ("/d", "ETCDCTL_CACERT")


def test_a_section_is_one_servers_and_lies_over_the_rest(check):
    text = ("cacert = /all\n[etcd]\nendpoint = http://127.0.0.1:1\n"
            "[Consul]\nendpoint = http://127.0.0.1:2\ncacert = /own\n")
    target = check(text, "--server", "consul").json["target"]
    assert (target["backend"], target["endpoint"], target["cacert"]) == (
        "consul", "http://127.0.0.1:2", "/own")
    both = check(text).expect(1).json["servers"]
    assert {(s["target"]["backend"], s["target"]["cacert"]) for s in both} == {
        ("etcd", "/all"), ("consul", "/own")}


def test_a_file_from_notepad_reads_the_same(check):
    text = '; ours\r\nBackend = "etcd"\r\n\tENDPOINT\t=\thttp://127.0.0.1:1  # here\r\ncacert=C:\\é'
    target = check(text.encode("utf-16")).json["target"]
    assert (target["endpoint"], target["cacert"]) == ("http://127.0.0.1:1", "C:\\é")


def test_an_unknown_key_suggests_the_nearest(check):
    check(ETCD + "kil-after = 3s\n").expect(2, "bowout.conf:3", "did you mean 'kill-after'")


def test_with_nothing_to_go_by_it_says_what_to_pass(host):
    host.bowout("drain").expect(2, "server runs on this host", "--endpoint")
    assert host.bowout("check", "--json").expect(1).json["target"]["endpoint"] is None


@pytest.mark.parametrize("text, message", [
    ("user = root\n", "needs --password-file"),
    ("password-file = /dev/null\n", "needs --user"),
    ("user = root\npassword-file = /dev/null\n", "/dev/null is empty"),
    ("user = root\npassword-file = /absent\n", "/absent"),
    ("key = /a.key\n", "pass --cert"),
])
def test_half_a_credential_is_bad_usage(host, tmp_path, text, message):
    (tmp_path / "conf").write_text(ETCD + text)
    host.bowout("drain", "--config", tmp_path / "conf").expect(2, message)
