"""Three machines that each run etcd and Patroni, and the step in contrib/steps/patroni."""
import contextlib

import pytest

from fleet import writing
from lab import DownMonitor, in_parallel, wait_for
from postgres import CONFIG, GROUP, STEP, UNIT

pytestmark = pytest.mark.slow
MEMBERS = "/postgresql-common/15-main/members"


@pytest.fixture
def patroni(shared_patroni):
    return shared_patroni.wait_healthy()


@contextlib.contextmanager
def configured(patroni, **settings):
    patroni.configure(**settings)
    try:
        yield
    finally:
        patroni.configure(**dict.fromkeys(settings))


@contextlib.contextmanager
def frozen(replica, process):
    [(pid,)] = replica.sql("SELECT pid FROM pg_stat_activity WHERE backend_type = %s", process)
    replica.machine.run("kill", "-STOP", pid).expect(0)
    try:
        yield
    finally:
        replica.machine.run("kill", "-CONT", pid).expect(0)


@contextlib.contextmanager
def lagging(replica):
    """By more than the stock 1 MB. Patroni would undo pg_wal_replay_pause()."""
    with frozen(replica, "startup"):
        replica.cluster.primary().sql("INSERT INTO load SELECT generate_series(1, 30000)")
        yield


def wait_step(database, name, code, *phrases):
    """Patroni's view of its configuration trails a change."""
    def answer():
        result = database.step(name)
        return result.code == code and all(each in result.err for each in phrases)
    wait_for(answer, f"{name} to exit {code} with {phrases}", every=1)


def test_the_step_refuses_what_the_cluster_cannot_spare(patroni):
    primary, (first, second) = patroni.primary(), patroni.replicas()
    promotions = patroni.promotions()
    first.step("before-stop").expect(0)
    with lagging(first):
        first.step("before-stop").expect(0)
        second.step("before-stop").expect(1, "no fit replica", f"{first.name} lags by")
        with lagging(second):
            primary.step("before-stop").expect(1, f"{first.name} lags", f"{second.name} lags")
    with configured(patroni, pause=True):
        wait_step(first, "before-stop", 1, "the cluster is paused")
        wait_for(lambda: primary.status().get("pause"), "the primary to pause")
        primary.step("before-stop").expect(1, "the cluster is paused")
    wait_step(first, "before-stop", 0)
    assert patroni.promotions() == promotions


def test_a_replica_whose_sender_has_outlasted_it_is_not_fit(patroni):
    """The primary goes on calling it streaming until wal_sender_timeout."""
    primary, (first, second) = patroni.primary(), patroni.replicas()
    with frozen(first, "walreceiver"):
        primary.sql("INSERT INTO load VALUES ('not received')")
        second.step("before-stop").expect(1, f"{first.name} does not stream")
        patroni.wait_healthy()


def test_a_replica_is_back_only_within_the_lag(patroni):
    primary, (replica, _) = patroni.primary(), patroni.replicas()
    primary.step("after-start").expect(0, "back as the primary")
    with lagging(replica):
        log = replica.start_step("after-start")
        wait_for(lambda: f"{replica.name} lags by" in log(), "the step to wait")
        assert "is back" not in log()
        replica.step("after-start", called_off="true").expect(0)
    wait_for(lambda: "back as a replica" in log(), "the step to end")


def test_the_primary_goes_to_the_replica_that_started_last(patroni):
    """The replica is restarted meanwhile, so the step also meets a host without Patroni."""
    primary, (_, restarted) = patroni.primary(), patroni.replicas()
    restarted.machine.systemctl("stop", UNIT)
    restarted.step("before-stop").expect(0, "nothing to keep")
    restarted.step("after-start").expect(1, "does not run")
    restarted.machine.systemctl("start", UNIT)
    restarted.step("after-start", CONFIG).expect(0, "back as a replica")
    restarted.step("before-stop", "/etc/patroni/none.yml").expect(1, "there is no")

    primary.step("before-stop").expect(0)
    restarted.sql("INSERT INTO load VALUES ('at once')")


def test_in_synchronous_mode_it_goes_to_the_synchronous_standby(patroni):
    def standby():
        roles = {each["role"]: each["name"] for each in primary.api("GET", "/cluster")["members"]}
        return roles.get("sync_standby")

    primary = patroni.primary()
    with configured(patroni, synchronous_mode=True, synchronous_mode_strict=True):
        name = wait_for(standby, "a synchronous standby")
        [other] = [each for each in patroni.replicas() if each.name != name]
        other.machine.systemctl("stop", UNIT)
        patroni.fleet.cluster[0].delete(f"{MEMBERS}/{other.name}")  # as after its ttl
        for needed in (each for each in patroni if each is not other):
            wait_step(needed, "before-stop", 1, "synchronous_mode_strict would block")
        other.machine.systemctl("start", UNIT)
        other.step("after-start").expect(0)
        assert standby() == name
        primary.step("before-stop").expect(0)
        assert patroni.primary().name == name


def test_all_reboot_at_once_with_no_failover_and_no_row_lost(patroni):
    fleet = patroni.fleet
    assert "guides/patroni" in fleet[0].finding("neighbours")["fix"]
    patroni.install("--group", "install etcd")
    checks = fleet[0].bowout("check", "--json").json["checks"]
    assert [each["level"] for each in checks if each["name"] == "neighbours"] == ["ok"]
    failovers, switchovers = patroni.failovers(), patroni.switchovers()

    with writing(patroni), DownMonitor(fleet, every=0.1) as monitor:
        fleet.reboot()
        fleet[0].bowout("wait", "--group", GROUP).expect(0)
        fleet.wait_back()

    assert sorted(monitor.order) == [machine.name for machine in fleet]
    assert patroni.failovers() == failovers, patroni.story()
    assert patroni.switchovers() - switchovers in (1, 2), patroni.story()
    for journal in in_parallel(lambda machine: machine.journal("--output=cat"), fleet):
        assert f"--after-start ({STEP}) succeeded" in journal and "going on" not in journal
