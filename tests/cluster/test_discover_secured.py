"""With no option, or with --pid alone, on clusters that are locked down."""
from lab import wait_for
from lab.outcomes import findings
from lab.secured import (apply_etcd_fixes, as_hcl, assert_needs_no_option, consul_rules,
                         wait_for_socket)


def wait_until_it_serves(member):
    wait_for(lambda: member.bowout("resume").code == 0, "the server to be back")


def test_etcd_34_from_yaml_with_client_certificates_and_auth(make_cluster):
    """From a file, 3.4 has no JSON gateway. The name in its certificate is no user."""
    cluster = make_cluster("etcd-3.4", tls=True, auth=True)
    member, *others = cluster
    member_id = int(member.id, 16)
    member.configure(login=False)
    member.config["enable-grpc-gateway"] = None
    member.write_config()
    member.env["ETCD_LISTEN_CLIENT_URLS"] = cluster.dead_url()  # the file cancels it
    member.kill()
    member.start([cluster.program, "--config-file", "etcd.yml"])
    wait_for(lambda: member.request("GET", "/health")[0] == 200, "the server to be back")

    refused = member.bowout("check", "--json").expect(1)
    assert refused.json["target"]["cert"] == member.identity.cert
    member.bowout("drain").expect(4)
    apply_etcd_fixes(member, refused)

    def make_it_lead():
        leader = cluster.leader(others)
        if leader is not member:
            leader.call("maintenance/transfer-leadership", {"targetID": str(member_id)})
        wait_for(lambda: cluster.leader(others) is member, "the member to lead")
    assert_needs_no_option(member, member.url, before=make_it_lead)
    assert cluster.leader(others) is not member


def test_etcd_35_with_a_password_and_the_role_that_check_prints(make_cluster):
    cluster = make_cluster("etcd", auth=True)
    member = cluster[0]
    member.env = {f"ETCD_{key.upper().replace('-', '_')}": str(value)
                  for key, value in member.settings().items()}
    member.configure(login=False)
    member.kill()
    member.start([cluster.program])
    cluster.wait_healthy()
    password_file = cluster.add_user("stop per", "pass: word")
    env = {"ETCDCTL_USER": "stop per:pass: word"}
    member.bowout("drain", env=env).expect(4)
    apply_etcd_fixes(member, member.bowout("check", "--json", env=env).expect(1))
    assert_needs_no_option(member, member.url, env,
                           before=lambda: cluster.make_leader(member))
    assert cluster.leader() is not member
    is_root = "root" in member.etcdctl("user", "get", "stop per")
    assert is_root == cluster.status_needs_login()

    env = {"BOWOUT_USER": "stop per", "BOWOUT_PASSWORD_FILE": password_file,
           "BOWOUT_POLICY": "leave"}
    if not is_root:
        refused = member.bowout("check", "--json", env=env).expect(1)
        assert [f["name"] for f in findings(refused, level="fail")] == ["leave-right"]
        apply_etcd_fixes(member, refused)
    member.bowout("leave", env=env).expect(0)
    assert cluster.voters() == ["n2", "n3"]


def test_consul_from_an_hcl_folder_with_client_certificates_and_acls(make_cluster):
    cluster = make_cluster("consul", start=False, tls=True, auth=True)
    member = cluster[0]
    folder, token_file = member.dir / "consul.d", member.dir / "stop.token"
    folder.mkdir()
    settings = member.settings()
    (folder / "00-old.hcl").write_text("ports { https = 1 }\n")
    (folder / "50-acl.hcl").write_text(as_hcl({"acl": settings.pop("acl")}))
    (folder / "consul.hcl").write_text(as_hcl(settings))
    member.env["CONSUL_HTTP_TOKEN_FILE"] = str(token_file)
    member.configure(login=False)
    member.start([cluster.program, "agent", "-config-dir", "consul.d"])
    cluster.start()

    # The management token is in its configuration, and is not ours to take.
    member.bowout("drain").expect(4)
    token_file.write_text(cluster.token)
    refused = member.bowout("check", "--json").expect(1, "management token")
    assert cluster.token not in refused.out + refused.err

    token_file.unlink()
    token_file.symlink_to(cluster.add_token("printed", consul_rules(refused)))
    assert_needs_no_option(member, member.url)
    member.bowout("stop").expect(0)
    member.wait_exit()
    assert cluster.voters() == ["n1", "n2", "n3"]


def test_etcd_on_a_unix_socket(make_cluster):
    cluster = make_cluster("etcd")
    member = cluster[0]
    member.config["listen-client-urls"] = "unix://client:0"  # a file in its working directory
    member.kill()
    member.start()
    wait_for_socket(member.dir / "client:0")
    wait_until_it_serves(member)
    assert_needs_no_option(member, f"unix:{member.dir}/client:0")


def test_consul_on_a_unix_socket(make_cluster):
    cluster = make_cluster("consul", start=False)
    member, *others = cluster
    member.config["addresses"] = {"http": f"unix://{member.dir}/api.sock"}
    member.start()
    for other in others:
        other.start()
    wait_for(lambda: cluster.voters() == ["n1", "n2", "n3"], "three voters")
    wait_until_it_serves(member)
    assert_needs_no_option(member, f"unix:{member.dir}/api.sock")
