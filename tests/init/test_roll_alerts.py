"""A roll of restarts and reboots as its members show it, and as Prometheus alerts on it."""
import contextlib
import json
import re
import subprocess
import urllib.request

import pytest

from lab import wait_for
from lab.programs import ROOT, server_program, spawn
from lab.site import turns

pytestmark = pytest.mark.slow

FOLDER = "/var/lib/prometheus/node-exporter"  # Debian's
PROVER = "bowout-prove.service"


@contextlib.contextmanager
def prometheus(folder, machine):
    """Gives a function for the alerts that fire. The rules are those of contrib but for their
    `for`, which promtool tests."""
    rules = (ROOT / "contrib/prometheus/bowout.rules.yml").read_text()
    (folder / "rules.yml").write_text(re.sub(r"(?m)^ +for: .*\n", "", rules))
    (folder / "prometheus.yml").write_text(json.dumps({
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": ["rules.yml"],
        "scrape_configs": [{"job_name": "node",
                            "static_configs": [{"targets": [f"{machine.host}:9100"]}]}]}))
    with open(server_program("node_exporter-1.5"), "rb") as program:
        subprocess.run(machine.command("install", "/dev/stdin", "/usr/bin/node_exporter"),
                       stdin=program, check=True)
    machine.run("systemd-run", "--uid=nobody", "node_exporter", "--collector.disable-defaults",
                "--collector.textfile", f"--collector.textfile.directory={FOLDER}").expect(0)

    def firing():
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open("http://127.0.0.1:9090/api/v1/alerts", timeout=5) as reply:
                alerts = json.load(reply)["data"]["alerts"]
        except OSError:
            return {}
        found = {}
        for alert in alerts:
            name = alert["labels"]["alertname"]
            found.setdefault(name, []).append(alert["annotations"]["summary"])
        return {name: sorted(summaries) for name, summaries in found.items()}

    with open(folder / "log", "w") as log:
        server = spawn([server_program("prometheus-2.42"), "--web.listen-address=127.0.0.1:9090",
                        "--config.file=prometheus.yml", "--storage.tsdb.path=data"],
                       cwd=folder, stdout=log, stderr=log)
    try:
        yield firing
    finally:
        server.kill()
        server.wait()


def test_alerts_on_the_unprotected_a_halted_roll_and_a_waiting_reboot(new_fleet, tmp_path):
    member, second, third = new_fleet("etcd", machines=1).cluster
    machine = member.machine
    machine.run("mkdir", "-p", FOLDER).expect(0)
    machine.configure(textfile=f"{FOLDER}/bowout.prom")
    second.bowout("hook prove", "--server=etcd").expect(0)
    member.install("--wait=2s")
    with prometheus(tmp_path, machine) as firing:
        alerts = wait_for(firing, "an alert", every=0.5)
        assert alerts == {"BowoutMemberUnprotected":
                          ["n3 has no recent proof that bowout protects it"]}

        third.bowout("hook prove", "--server=etcd").expect(0)
        second.bowout("guard", "--", "sh", "-c", "exit 100").expect(100)
        machine.systemctl("start", PROVER)
        halted = ["A roll has halted: the turn of n2 has failed: sh failed with status 100"]
        wait_for(lambda: firing() == {"BowoutRollHalted": halted}, "the halt alone", every=0.5)

        machine.systemctl("reboot")
        [held] = wait_for(lambda: firing().get("BowoutStopHeld"), "the waiting reboot", every=0.5)
        assert "reboot" in held and "n2" in held
        wait_for(lambda: third.bowout("status", "--json").json["roll"]["next"] == ["n1"])
        machine.bowout("cancel").expect(0)
        second.bowout("resume").expect(0)
        machine.systemctl("start", PROVER)
        wait_for(lambda: not firing(), "the alerts to end", every=0.5)

        machine.systemctl("stop", "bowout-prove.timer")
        machine.run("sed", "-i", r"s/^\(bowout_textfile_timestamp_seconds.*\) .*/\1 1000/",
                    f"{FOLDER}/bowout.prom").expect(0)
        wait_for(lambda: list(firing()) == ["BowoutTextfileStale"], "the stale file", every=0.5)
    assert [turn["result"] for turn in turns(third)] == ["failed", "gave-up"]


def test_after_start_that_fails_after_a_reboot_is_named_on_every_member(new_fleet):
    member, other, _ = new_fleet("etcd", machines=1, down=1).cluster
    machine = member.machine
    machine.configure(after_start="/usr/bin/test -e /run/well")
    member.install()
    machine.reboot()

    def roll():
        return other.bowout("status", "--json").expect(0).json["roll"] or {}
    wait_for(lambda: roll().get("phase") == "after-start" and roll()["why"], "the failing step")
    machine.bowout("status").expect(0, "n1 has the turn (after-start: ")
    slot = machine.finding("slot")
    assert "--after-start" in slot["detail"] and "install" not in slot["fix"]
    other.bowout("wait").expect(3, "halted", "--after-start")
    machine.write("/run/well", "")
    member.wait_back()
    other.bowout("wait").expect(0)
    [turn] = turns(other)
    assert (turn["kind"], turn["result"]) == ("reboot", "recovered")
    assert "--after-start" in turn["cause"]


def test_a_server_that_cannot_start_halts_the_roll_and_says_so(new_fleet):
    member, other, _ = new_fleet("etcd", machines=1).cluster
    member.install()
    member.break_program()
    member.machine.run("systemctl", "restart", member.unit)
    other.bowout("wait").expect(3, "the turn of n1 has failed: etcd.service has failed")
    assert other.bowout("status", "--json").json["roll"]["phase"] == "down"
    member.mend_program()
    member.start().wait_back()
    wait_for(lambda: turns(other)[-1]["result"] == "recovered", "the end of the turn")
