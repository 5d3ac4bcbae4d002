"""`install` and `uninstall`."""
import pytest

from lab import ROOT
from machine import MODES, RESTART_GATE, UNITS

DROP_IN = "/etc/systemd/system/consul.service.d/zz-bowout.conf"


def picture(member):
    """All that `uninstall` must put back."""
    run = member.machine.run
    return (sorted(run("find", "/etc/systemd", "/lib/systemd/system", "-printf", r"%p %m %l\n",
                       quiet=True).out.splitlines()),
            member.systemctl("cat"), member.pid,
            sorted(member.show("Wants").split()),
            member.show("KillMode", "NotifyAccess", "TimeoutStopUSec", "ExecStopPost",
                        "SuccessExitStatus", "NeedDaemonReload"))


@pytest.mark.parametrize("mode", MODES)
def test_install_is_repeatable_and_uninstall_restores_the_unit(shared_unit, mode):
    consul = shared_unit("consul")
    consul.machine.systemctl("daemon-reload")  # a later systemd asks for one after `enable`
    machine, stock, pid = consul.machine, picture(consul), consul.pid

    planned = consul.install("--mode", mode, "--dry-run").expect(0, "would write", DROP_IN)
    assert picture(consul) == stock
    done = consul.install("--mode", mode).expect(0, "quorum")  # one of the findings of `check`
    assert machine.read(DROP_IN) in planned.out and machine.read(DROP_IN) in done.out
    assert consul.pid == pid
    assert consul.show("NeedDaemonReload") == "no"
    verified = machine.run("systemd-analyze", "verify", "--man=no", consul.unit).expect(0)
    assert "bowout" not in verified.err

    installed = picture(consul)
    assert consul.install("--mode", mode, "--json").json["changed"] is False
    machine.bowout("uninstall", "consul", "--dry-run").expect(0, "would remove", DROP_IN)
    assert picture(consul) == installed

    assert machine.bowout("uninstall", "consul", "--json").expect(0).json["changed"] is True
    assert picture(consul) == stock
    machine.settle()
    assert not machine.systemctl("list-units", "--no-legend", "bowout*")
    assert machine.bowout("uninstall", "consul", "--json").expect(0).json["changed"] is False


def test_one_set_up_replaces_another_and_other_drop_ins_stay(shared_unit):
    consul = shared_unit("consul")
    consul.override("Nice=1")
    stock = picture(consul)
    consul.install("--mode", "sidecar")
    consul.wait_sidecar()
    consul.install("--mode", "hook")
    consul.machine.settle()
    assert consul.machine.show("bowout@consul", "LoadState", "MainPID") == ("not-found", "0")
    consul.install("--mode", "wrapper").expect(0, "next starts")
    assert "hook" not in consul.systemctl("cat")
    consul.machine.bowout("uninstall", "consul").expect(0)
    assert picture(consul) == stock
    assert consul.cluster.slot() is None


def test_stop_limit_is_the_budget_and_15_seconds(shared_unit):
    consul = shared_unit("consul")
    consul.install("--wait=2m", "--timeout=10s", "--kill-after=4500ms")
    assert consul.show("TimeoutStopUSec") == "2min 30s"


def test_options_reach_the_hook_as_they_were_typed(shared_unit):
    consul = shared_unit("consul")
    reason = "100%n \"sure\" $HOME ${HOME} \\x41 ; 'é'"
    consul.machine.run("env", "--chdir=/var/log", "bowout", "install", "consul", "--reason", reason,
                       "--log-file", "a b.log").expect(0)
    consul.systemctl("stop")
    assert consul.cluster.slot()["reason"] == reason
    assert "took the slot" in consul.machine.read("/var/log/a b.log")


def test_option_cannot_add_a_line_to_the_unit(shared_unit):
    consul = shared_unit("consul")
    consul.machine.bowout("install", "consul", "--reason", "x\nNice=7")
    assert consul.show("Nice") == "0"


def test_wrapper_keeps_the_command_line_as_the_unit_spells_it(shared_unit):
    consul = shared_unit("consul")
    consul.override("Environment='ARGS=-log-level info' ONE=a:b", "ExecStart=",
                    f"ExecStart=-{' '.join(consul.inside_command())} $ARGS \\",
                    "# a comment between continued lines", '  -node-meta "unit:%n is ${ONE}"')
    consul.systemctl("restart")
    stock = consul.machine.read(f"/proc/{consul.pid}/cmdline")
    assert "unit:consul.service is a:b" in stock
    consul.set_up("wrapper")
    assert consul.is_wrapped()
    assert consul.machine.read(f"/proc/{consul.server_pid()}/cmdline") == stock
    consul.override()
    consul.systemctl("stop")


def test_alias_names_the_unit_itself(shared_unit):
    consul = shared_unit("consul")
    machine = consul.machine
    machine.run("ln", "-sf", "consul.service", "/lib/systemd/system/agent.service").expect(0)
    machine.systemctl("daemon-reload")
    machine.bowout("install", "agent").expect(0, DROP_IN)
    machine.bowout("uninstall", "agent").expect(0, DROP_IN)
    assert machine.read(DROP_IN) is None


def test_bad_request_changes_nothing(shared_unit):
    consul = shared_unit("consul")
    stock = picture(consul)
    for args, phrase in [
        (["nothing"], "no unit nothing.service"),
        (["../../consul"], "not the name of"),
        (["consul.socket"], "not a service"),
        (["failure@"], "template"),
        (["failure@x", "--mode=wrapper"], "Type=oneshot"),
        (["consul", "--listen=unix:/run/api"], "hook has no API"),
        (["console-getty"], "masked"),
        (["consul", "--", "consul", "agent"], "Windows"),
    ]:
        consul.machine.bowout("install", *args).expect(2, phrase)
    assert picture(consul) == stock


def test_only_root_installs_and_anyone_may_look(shared_unit):
    consul = shared_unit("consul")
    as_user = ["setpriv", "--reuid=server", "--regid=server", "--clear-groups", "bowout"]
    consul.machine.run(*as_user, "install", "consul").expect(1, "only root")
    consul.machine.run(*as_user, "install", "consul", "--dry-run").expect(0, "would write")
    assert consul.machine.read(DROP_IN) is None


def test_file_of_the_same_name_is_neither_overwritten_nor_removed(shared_unit):
    consul = shared_unit("consul")
    consul.override("Nice=1", name="zz-bowout.conf")
    stock = picture(consul)
    consul.machine.bowout("install", "consul").expect(3, "did not write")
    consul.machine.bowout("uninstall", "consul").expect(0)
    assert picture(consul) == stock


def test_install_that_a_later_drop_in_would_undo_is_taken_back(shared_unit):
    consul = shared_unit("consul")
    consul.override("ExecStop=", name="zzz.conf")
    stock = picture(consul)
    consul.machine.bowout("install", "consul").expect(3, "later drop-in")
    assert picture(consul) == stock


@pytest.mark.parametrize("mode, template", [("hook", "bowout-resume@"), ("sidecar", "bowout@")])
def test_ready_made_units_work_without_install(shared_unit, mode, template):
    consul = shared_unit("consul")
    machine, folder = consul.machine, ROOT / "contrib/systemd"
    files = {f"/usr/lib/systemd/system/{path.relative_to(folder / 'gate')}": path
             for path in (folder / "gate").rglob("*") if path.is_file()}
    files[f"{UNITS}/{template}.service"] = folder / f"{template}.service"
    files[f"{UNITS}/{RESTART_GATE}.d/{consul.unit}.conf"] = folder / "restart.conf"
    consul.systemctl("stop")
    try:
        for path, source in files.items():
            machine.write(path, source.read_text())
        consul.override((folder / f"{mode}.conf").read_text())
        consul.start().wait_back()
        if mode == "sidecar":
            consul.wait_sidecar()
        consul.systemctl("stop")
        assert consul.state() == ("inactive", "success")
        assert consul.cluster.slot()["holder"]["name"] == "n1"
        consul.start().wait_back()

        assert machine.finding("gate")["level"] == "ok" and not machine.finding("timer")
        machine.systemctl("start", "bowout-prove.service")
        consul.cluster[1].bowout("drain").expect(0)
        consul.systemctl("restart", "--no-block")
        consul.wait_status("our turn: n2")
        machine.systemctl("reboot")
        assert machine.wait_put_off()["reason"].startswith("reboot")
        machine.bowout("cancel").expect(0, "called off the reboot")
    finally:
        machine.run("rm", "-f", *files).expect(0)
        machine.systemctl("stop", f"{template}consul")


def test_stopped_unit_is_wired_and_not_started(shared_unit):
    consul = shared_unit("consul")
    consul.systemctl("stop")
    consul.install("--mode", "sidecar").expect(0, "bowout check")
    consul.machine.settle()
    assert consul.pid == 0
    consul.start().wait_sidecar()
    assert consul.show("SuccessExitStatus") == "1"
