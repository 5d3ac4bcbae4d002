"""Servers' configuration files, read through `check --server-config` on a host with no server."""
import codecs
import shutil

import pytest

from lab import ROOT
from lab.outcomes import findings

FIXTURES = ROOT / "tests/fixtures/discovery"
EXPECTED = {
    "etcd-default": dict(
        backend="etcd", name="billing one", endpoint="http://127.0.0.1:32379", cacert=None,
        cert=None, key=None, pid=None),
    "etcd.yaml": dict(
        backend="etcd", name="kv-2", endpoint="https://[::1]:42379",
        tls_server_name="kv-2.example.org", cacert="/srv/pki/our clients.pem",
        cert="/srv/pki/kv#2.pem", key="/srv/pki/kv#2-key.pem"),
    "static-pod.yaml": dict(
        backend="etcd", name="master-a", endpoint="https://[::1]:2379", may_signal=False,
        cacert="/srv/k8s/authorities/etcd/ca.crt", cert="/srv/k8s/etcd/server.crt",
        key="/srv/k8s/etcd/server.key"),
    "consul-template.hcl": dict(
        backend="consul", name="fra-1", endpoint="https://127.0.0.1:9501", server=True,
        cacert="/srv/pki/api-ca.pem", cert=None, key=None, needs_token=True, sigterm_leaves=False),
    "consul-socket": dict(
        backend="consul", name="web-7", endpoint="unix:/run/agent/http.sock", server=False,
        token_file="/srv/tokens/stop", sigterm_leaves=True),
    "nomad.d": dict(
        backend="nomad", name="sched-1", endpoint="https://192.0.2.9:5646", server=True,
        cacert="/srv/pki/nomad-ca.pem", cert="/srv/pki/nomad.pem", sigterm_leaves=True),
}
SAVED_AS = {
    "clean": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "mark": lambda text: codecs.BOM_UTF8 + text.encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-big": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "no-last-newline": lambda text: text.rstrip("\n").encode(),
    "blank-lines": lambda text: f"\n \n{text}\n\n".encode(),
}


@pytest.fixture
def check(host, tmp_path):
    """check(files, PATH, options...): write the files, and check PATH among them."""
    def run(files, path, *options, **keywords):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text.replace("@", str(tmp_path)))
        return host.bowout("check", "--json", "--server-config", tmp_path / path, *options,
                           **keywords).expect(1)
    return run


def assert_target(result, **expected):
    assert {key: result.json["target"][key] for key in expected} == expected


@pytest.mark.parametrize("form", SAVED_AS)
@pytest.mark.parametrize("name", EXPECTED)
def test_each_form_gives_the_same_target(check, tmp_path, name, form):
    shutil.copytree(FIXTURES, tmp_path, dirs_exist_ok=True)
    for file in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        file.write_bytes(SAVED_AS[form](file.read_text()))
    assert_target(check({}, name), **EXPECTED[name])


def test_each_value_says_where_it_came_from(check):
    path = FIXTURES / "etcd.yaml"
    result = check({}, path, "--key", "/srv/ours.key", env={"ETCDCTL_CACERT": "/srv/ca.pem"})
    origins = result.json["target"]["origins"]
    assert (origins["endpoint"], origins["cert"]) == (f"{path}:5", f"{path}:8")
    assert (origins["key"], origins["cacert"]) == ("--key", "ETCDCTL_CACERT")


def test_missing_files_are_named_and_the_doubt_about_the_certificate_too(check):
    result = check({}, FIXTURES / "etcd.yaml")
    assert "/srv/pki/our clients.pem" in findings(result, "ca-certificate", "fail")[0]["detail"]
    assert "clientAuth" in findings(result, "client-usage", "warn")[0]["detail"]


def test_a_stale_address_beside_the_configuration_is_reported(check):
    [stale] = findings(check({}, FIXTURES / "consul-socket"), "environment", "warn")
    assert "CONSUL_HTTP_ADDR" in stale["detail"] and "agent.env:1" in stale["detail"]


@pytest.mark.parametrize("files, path, endpoint", [
    ({"etcd": "ETCD_NAME=a"}, "etcd", "http://localhost:2379"),
    ({"etcd": "ETCD_LISTEN_CLIENT_URLS=http://[::1]:1\n"
              "DAEMON_ARGS='-listen-client-urls \"http://[::1]:2\"'"}, "etcd", "http://[::1]:2"),
    ({"etcd": "ETCD_LISTEN_CLIENT_URLS=http://[::1]:1\nETCD_CONFIG_FILE=@/e.yml",
      "e.yml": "name: a"}, "etcd", "http://localhost:2379"),
    ({"e.yml": "listen-client-urls: http://127.0.0.1:1, https://192.0.2.1:2,https://127.0.0.1:3"},
     "e.yml", "https://127.0.0.1:3"),
    ({"e.json": '{"listen-client-urls": "http://0.0.0.0:5"}'}, "e.json", "http://127.0.0.1:5"),
    ({"d/etcd.conf": "# [member]\nETCD_LISTEN_CLIENT_URLS=http://127.0.0.1:6",
      "d/ca-config.json": '{"signing": {}}'}, "d", "http://127.0.0.1:6"),
    ({"p.yaml": "kind: Pod\nspec:\n containers:\n - name: etcd\n   command: [sh, -c, "
                "'exec etcd --listen-client-urls http://127.0.0.1:7']"}, "p.yaml",
     "http://127.0.0.1:7"),
    ({"c.hcl": "server = true"}, "c.hcl", "http://127.0.0.1:8500"),
    ({"c.hcl": 'client_addr = "::"'}, "c.hcl", "http://[::1]:8500"),
    ({"c.hcl": 'client_addr = "192.0.2.1"\nports { https = 8501 }'}, "c.hcl",
     "https://192.0.2.1:8501"),
    ({"d/b.hcl": "ports { http = 2 }", "d/a.json": '{"server": true, "ports": {"http": 1}}',
      "d/c.hcl.bak": "ports { http = 3 }", "d/sub.hcl/z.hcl": "ports { http = 4 }"}, "d",
     "http://127.0.0.1:2"),
    ({"d/a.hcl": "server = true\nports { http = 1 }",
      "d/a.env": "CONSUL_FLAGS=\"-http-port 2 -client=127.0.0.5 -hcl 'ports { http = 3 }'\""}, "d",
     "http://127.0.0.5:3"),
    ({"n.hcl": 'server { enabled = true }\naddresses { http = "192.0.2.1 127.0.0.1" }'}, "n.hcl",
     "http://127.0.0.1:4646"),
])
def test_each_servers_own_precedence_decides(check, files, path, endpoint):
    assert_target(check(files, path), endpoint=endpoint)


@pytest.mark.parametrize("name, text, message", [
    ("etcd", 'ETCD_NAME=a\nETCD_CERT_FILE="/x\n', "etcd:2: a quote is not closed"),
    ("etcd", "ETCD_NAME=a\nETCD_LISTEN_CLIENT_URLS http://a:1", "etcd:2: expected NAME=value"),
    ("etcd", "\nETCD_LISTEN_CLIENT_URLS=http://${IP}:1", "etcd:2: the address holds a variable"),
    ("e.yml", "name: a\nlisten-client-urls:\n- http://a:1", "e.yml:3: etcd takes"),
    ("e.yml", "name: a\n\tx: 1", "e.yml:2: not valid YAML"),
    ("c.hcl", "server = true\nports {\n http = 1\n", "c.hcl:2: a { is not closed"),
    ("c.hcl", 'server = true\nports { http = "web" }', "c.hcl:2: ports.http is not a port"),
    ("c.hcl", 'client_addr = "{{ GetPrivateIP }}"', "c.hcl:1: the address is a template"),
    ("c.hcl", "server = true\nports { http = -1 }", "API turned off"),
    ("c.json", '{"server": true,\n}', "c.json:2: not valid JSON"),
    ("x.hcl", 'data_dir = "/x"', "pass --backend"),
    ("x.service", "[Service]\nExecStart=/usr/bin/etcd", "--unit"),
    ("empty", "", "holds no configuration"),
    ("consul.hcl", "# all gone", "holds no configuration"),
    ("c.json", "// note\n{}", "c.json:1: not valid JSON"),
    ("big.hcl", "#" * (5 << 20), "over the limit"),
], ids=lambda value: value[:24])
def test_what_is_ambiguous_gets_its_file_and_line(check, name, text, message):
    result = check({name: text}, name)
    assert message in findings(result, "discovery", "fail")[0]["detail"]
    assert_target(result, endpoint=None)


def test_a_missing_configuration_still_gives_a_target(check):
    result = check({}, "absent.yml", "--backend", "etcd").expect(1, "absent.yml")
    assert_target(result, backend="etcd", endpoint=None)


def test_no_line_of_a_file_is_run(check, tmp_path):
    text = "ETCD_NAME=$(touch @/a)\n`touch @/b`\ntouch @/c\n"
    assert_target(check({"etcd": text}, "etcd"), name=f"$(touch {tmp_path}/a)")
    assert [path.name for path in tmp_path.iterdir()] == ["etcd"]


def test_text_from_a_file_cannot_drive_the_terminal(host, tmp_path):
    (tmp_path / "c.hcl").write_text(
        'server = true\nports { https = 1, http = -1 }\nca_file = "/a\\u001b[2J\\nok    forged"')
    result = host.bowout("check", "--server-config", tmp_path / "c.hcl").expect(1, "/a?[2J?ok")
    assert "\x1b" not in result.out and "\nok    forged" not in result.out
