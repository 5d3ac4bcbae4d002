"""`install UNIT --group` for units that are no server, and for one that also votes."""
import contextlib

import pytest

from fleet import WAIT, FleetMachine, FleetMember, reboot_all
from lab import Host, holds_for, in_parallel, wait_for
from lab.site import Step
from machine import WAITER

pytestmark = pytest.mark.slow
GROUP = "--group=apps"
KINDS = {"simple": ["ExecStart=sleep 1d"],
         "oneshot": ["Type=oneshot", "RemainAfterExit=yes", "ExecStart=true"]}


class Apps:
    """Three machines in one group, whose units note in one file when they stop and start. They
    reach a cluster on plain hosts: Consul through their client agents, and etcd by its address."""

    def __init__(self, cluster, machines, unit_kind):
        self.machines, self.log = machines, cluster.dir / "apps"
        way_in = []
        if cluster.backend == "etcd":
            way_in = ["--backend=etcd", "--endpoint", cluster[0].url, *cluster.credentials]

        def set_up(machine):
            machine.add_unit("app.service", "[Install]", "WantedBy=multi-user.target", "[Service]",
                             "ExecStartPre=sleep 1", *KINDS[unit_kind],
                             f"ExecStartPost=sh -c 'echo start %H >>{self.log}'",
                             f"ExecStop=sh -c 'echo stop %H >>{self.log}'")
            machine.systemctl("enable", "--now", "app")
            machine.bowout("install", "app", f"--wait={WAIT}s", GROUP, *way_in).expect(0)
        in_parallel(set_up, machines)
        self.log.write_text("")

    def bowout(self, machine, *words):
        """The installed options say where the group is kept."""
        return machine.bowout(*words, GROUP)

    def events(self):
        return self.log.read_text().splitlines()

    def assert_each_went_in_turn(self):
        wait_for(lambda: len(self.events()) >= 2 * len(self.machines), "each to start again")
        self.bowout(self.machines[0], "wait", "--wait=60s").expect(0)
        order = [event.split()[1] for event in self.events()[::2]]
        assert self.events() == [f"{what} {name}" for name in order for what in ("stop", "start")]
        assert sorted(order) == [machine.name for machine in self.machines]
        assert not any("going on" in machine.warnings() for machine in self.machines)
        self.log.write_text("")
        return order


@pytest.fixture
def new_apps(_bridge, make_cluster, boot):
    def make(kind, unit_kind, **options):
        cluster = make_cluster(kind, **options)

        def boot_beside(host, name):
            return boot(cluster, make=FleetMachine, host=host, name=name, down=1)

        def with_agent(client):
            machine = boot_beside(client.host, client.name)
            machine.adopt(client, handling=FleetMember).start()
            wait_for(client.leader_name, f"{client} to join")
            return machine

        if kind == "consul":
            machines = in_parallel(with_agent, [cluster.add_client(start=False) for _ in range(3)])
        else:
            hosts = {f"w{number}": stack.enter_context(Host()) for number in (1, 2, 3)}
            machines = in_parallel(lambda name: boot_beside(hosts[name], name), hosts)
        return Apps(cluster, machines, unit_kind)
    with contextlib.ExitStack() as stack:
        yield make


@pytest.mark.parametrize("kind, unit_kind, options", [
    ("etcd", "oneshot", {"tls": True, "auth": True}), ("consul", "simple", {})])
def test_restarts_and_reboots_take_turns(new_apps, kind, unit_kind, options):
    apps = new_apps(kind, unit_kind, **options)
    in_parallel(lambda machine: machine.run("systemctl", "restart", "app"), apps.machines)
    apps.assert_each_went_in_turn()

    reboot_all(apps.machines)
    _, *later = apps.assert_each_went_in_turn()
    assert all("is put off" in each.warnings() for each in apps.machines if each.name in later)


def test_a_restart_together_with_an_agent_that_stops_first_takes_its_turn(new_apps):
    """The agent is the host's only way to its group."""
    apps = new_apps("consul", "simple")
    for machine in apps.machines:
        machine.add_unit("consul.service.d/order.conf", "[Unit]", "After=app.service")
        machine.systemctl("daemon-reload")
    in_parallel(lambda machine: machine.run("systemctl", "restart", "app", "consul"), apps.machines)
    apps.assert_each_went_in_turn()
    assert all(machine.are_active("app", "consul") for machine in apps.machines)


def test_cancel_all_calls_off_a_put_off_reboot_and_restart(new_apps):
    apps = new_apps("etcd", "simple")
    owner, *waiters = apps.machines
    apps.bowout(owner, "drain").expect(0)
    running = [machine.start_times() for machine in waiters]
    waiters[0].run("systemctl", "reboot").expect(0)
    waiters[1].run("systemctl", "restart", "app").expect(1, "canceled")
    for machine in waiters:
        assert "w1" in machine.wait_put_off(GROUP)["waiting_for"]
    group = apps.bowout(owner, "status", "--json").json["group"]
    assert ([each["name"] for each in group["owners"]], group["waiting"]) == (["w1"], 2)

    apps.bowout(owner, "cancel", "--all").expect(0)
    wait_for(lambda: not any(machine.are_active(WAITER) for machine in waiters), "the waits to end")
    apps.bowout(owner, "resume").expect(0)
    holds_for(lambda: not apps.events(), WAIT, "nothing to stop")
    apps.bowout(owner, "wait", "--wait=10s").expect(0)
    for machine, start_times in zip(waiters, running):
        machine.assert_runs_on(start_times)


def test_a_unit_that_votes_and_is_in_a_group_takes_one_turn_for_both(new_fleet):
    """The group would let all three go. Its step fails unless the local server still serves."""
    fleet = new_fleet("etcd", down=1)
    step = Step(fleet.cluster.dir)
    for member in fleet.cluster:
        serves = f"/opt/etcd/bin/etcdctl --endpoints={member.url} endpoint health"
        member.install(f"--wait={WAIT}s", GROUP, "--concurrency=3",
                       f"--before-stop=sh -c '{serves} && {step.path}'",
                       f"--after-start=sh -c '{serves}'")
    with fleet.in_use() as monitor:
        in_parallel(lambda machine: machine.run("systemctl", "restart", "etcd"), fleet)
        wait_for(lambda: len(monitor.order) == 3, "each to restart")
        fleet.wait_back()
    fleet[0].bowout("wait", GROUP, "--wait=60s").expect(0)
    assert step.steps() == ["before-stop"] * 3

    fleet.assert_all_reboot_in_turn()
    fleet[0].bowout("wait", GROUP, "--wait=60s").expect(0)
    assert step.steps() == ["before-stop"] * 6
    assert len(fleet[0].bowout("history", GROUP, "--json").json["turns"]) == 6
