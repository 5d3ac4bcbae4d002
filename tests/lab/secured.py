"""What the tests of discovery and credentials share."""
import json
import re
import shlex
import subprocess
from pathlib import Path

from .outcomes import findings, holder
from .programs import clean_env
from .waiting import wait_for


def as_hcl(settings):
    return "".join(f"{key} {{\n{as_hcl(value)}}}\n" if isinstance(value, dict)
                   else f"{key} = {json.dumps(value)}\n" for key, value in settings.items())


def consul_rules(result):
    """The ACL rules in the fix that `check --json` gave."""
    [rights] = findings(result, "rights", "fail")
    return re.search(r"<<'EOF'\n(.*?)\nEOF", rights["fix"], re.S).group(1)


def apply_etcd_fixes(member, result):
    """Paste into an administrator's shell the fix for each right that `check` found missing."""
    fixes = {f["fix"] for f in findings(result, level="fail") if f["name"].endswith("-right")}
    assert fixes, result
    etcdctl = f'etcdctl() {{ {shlex.join(member.etcdctl_command())} "$@"; }}\n'
    for fix in fixes:
        subprocess.run(["sh", "-e"], input=etcdctl + fix, text=True, env=clean_env(), check=True)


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
