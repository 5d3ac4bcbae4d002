"""What security, size and distance add to a command."""
import contextlib
import functools
import itertools
import time

from figure import Figure, scenario
from lab import BOWOUT, in_parallel, new_cluster
from lab.distance import far_apart
from lab.secured import consul_rules
from stops import AUTOPILOT_PERIOD, release, security, time_drain, timed

ROUND_TRIP = 0.03
# Each leaves the cluster as the next one needs it. All run on a follower but for the last two.
COMMANDS = ["status", "check", "history", "freeze --reason=test", "thaw", "guard -- true", "drain",
            "resume", "handover", "drain", "resume"]


def start(cluster):
    """A secured Consul's members get the least policy: the one that `check` prints for each."""
    cluster.start()
    if cluster.backend in ("consul", "nomad"):
        cluster.wait_autopilot()
    if cluster.backend == "consul" and cluster.auth:
        for member in cluster:
            member.configure(login=False)
            rules = consul_rules(member.bowout("check", "--json"))
            member.configure(token_file=cluster.add_token(member.name, rules))
    return cluster


def drains_over_a_period(pick, repeats):
    """A drain may wait for autopilot's next look, so the starts are spread over its period."""
    for repeat in range(repeats):
        time.sleep(AUTOPILOT_PERIOD * (repeat + 0.5) / repeats)
        yield time_drain(pick())[0]


def secured_drain(kind, repeats):
    figure = Figure(f"Drain of a {release(kind)} leader with TLS and ACLs", "ms", "no security",
                    1.5)
    with new_cluster(kind) as plain, new_cluster(kind, **security(kind)) as secured:
        in_parallel(start, (plain, secured))
        for theirs, ours in zip(drains_over_a_period(plain.leader, repeats),
                                drains_over_a_period(secured.leader, repeats)):
            figure.baseline.append(theirs)
            figure.ours.append(ours)
    return [figure]


@scenario("drain-consul", repeats=7)
def drain_consul(repeats):
    return secured_drain("consul", repeats)


@scenario("drain-nomad", repeats=7)
def drain_nomad(repeats):
    return secured_drain("nomad", repeats)


@scenario("drain-loopback", repeats=9)
def drain_loopback(repeats):
    """The lab must reach the API too. So it also listens at the host's address, where it refuses
    the other members."""
    with new_cluster("consul", **security("consul")) as cluster:
        for member in cluster:
            member.config["client_addr"] = f"127.0.0.1 {member.address}"
            member.close_port(*cluster.others(member))
        start(cluster)
        return [Figure(f"Drain of a {release('consul')} {who} with its API on 127.0.0.1, at worst",
                       "s", target=periods * AUTOPILOT_PERIOD, average=max,
                       ours=[ms / 1000 for ms in drains_over_a_period(pick, repeats)])
                for who, periods, pick in (("leader", 2, cluster.leader),
                                           ("follower", 1, lambda: cluster.followers()[0]))]


def time_commands(cluster, title, repeats):
    names = [*COMMANDS[:-2], *(f"{command} of the leader" for command in COMMANDS[-2:])]
    figures = [Figure(f"{title}: {name}", "ms") for name in names]
    for _ in range(repeats):
        member = cluster.followers()[0]
        for command, figure in zip(COMMANDS, figures):
            if command == "handover" and not cluster.can_transfer():
                continue
            if figure is figures[-2]:
                member = cluster.leader()
            figure.ours.append(timed(member, [BOWOUT, *command.split()], command != "check")[0])
    return [figure for figure in figures if figure.ours]


def time_departures(cluster, spare, title):
    """Each once. The leader leaves, the spare member takes its place, and a follower stops."""
    times = {}

    def run(member, command, *args):
        times[command] = timed(member, [BOWOUT, command, *args])[0]

    for member in cluster:
        member.configure()  # Consul's least policy allows no leave
    run(cluster.leader(), "leave", "--min-voters=2")
    if cluster.backend == "etcd":
        spare.config["initial-cluster"] = f"{spare.name}={spare.peer_url}"
        url, began = cluster.leader().url, time.perf_counter()
        spare.start_under_bowout("--join", url).wait_log("promoted")
        times["run --join, until it votes"] = 1000 * (time.perf_counter() - began)
    else:
        spare.start()
    stopped = next(member for member in cluster.wait_healthy().followers() if member is not spare)
    its_id = stopped.id
    run(stopped, "stop")
    run(cluster.leader(), "evict", its_id, "--min-voters=2")
    return [Figure(f"{title}: {command}", "ms", ours=[ms]) for command, ms in times.items()]


def commands(kind, repeats):
    figures = []
    for (size, apart), secured in itertools.product(((3, 0), (7, 0), (3, 1)), (False, True)):
        title = f"{release(kind)}, {size} members, {'secured' if secured else 'open'}"
        title += ", 30 ms apart" * apart
        with new_cluster(kind, size, **(security(kind) if secured else {})) as cluster:
            spare = start(cluster).new_member()
            with far_apart(cluster.hosts, ROUND_TRIP) if apart else contextlib.nullcontext():
                figures += time_commands(cluster, title, repeats)
                figures += time_departures(cluster, spare, title)
    return figures


for backend in ("etcd", "consul", "nomad", "vault"):
    scenario(f"commands-{backend}", repeats=3)(functools.partial(commands, backend))
