"""What the tests of discovery and credentials share."""
import json
import re
from pathlib import Path

from .etcd import ROOT_PASSWORD
from .outcomes import findings, holder
from .waiting import wait_for


def as_hcl(settings):
    return "".join(f"{key} {{\n{as_hcl(value)}}}\n" if isinstance(value, dict)
                   else f"{key} = {json.dumps(value)}\n" for key, value in settings.items())


def consul_rules(result):
    """The ACL rules in the fix that `check --json` gave."""
    [rights] = findings(result, "rights", "fail")
    return re.search(r"<<'EOF'\n(.*?)\nEOF", rights["fix"], re.S).group(1)


def apply_etcd_fixes(member, result):
    """Paste into root's shell on the member's host the fix for the rights that `check` missed."""
    [fix] = {f["fix"] for f in findings(result, level="fail") if f["name"].endswith("-right")}
    member.host.sh(fix, env={"ETCDCTL_USER": f"root:{ROOT_PASSWORD}",
                             "PATH": f"{Path(member.cluster.program).parent}:/usr/bin:/bin"})


def assert_needs_no_option(member, endpoint, env=None, before=lambda: None):
    """`check` and `drain` work with no option, and with --pid alone."""
    for options in [], ["--pid", member.pid]:
        before()
        target = member.bowout("check", "--json", *options, env=env).expect(0).json["target"]
        assert (target["endpoint"], target["pid"]) == (endpoint, member.pid)
        member.bowout("drain", *options, env=env).expect(0)
        assert holder(member.cluster) == (member.name, "drain")
        member.bowout("resume", *options, env=env).expect(0)
        assert holder(member.cluster) is None


def wait_for_socket(path):
    wait_for(Path(path).is_socket, f"{path} to appear")
