"""What security, size and distance add to a command."""
import functools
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


def commands(kind, repeats):
    figures = []
    for size, secured in ((3, False), (3, True), (7, False), (7, True)):
        title = f"{release(kind)}, {size} members, {'secured' if secured else 'open'}"
        with new_cluster(kind, size, **(security(kind) if secured else {})) as cluster:
            figures += time_commands(start(cluster), title, repeats)
            if size == 3:
                with far_apart(cluster.hosts, ROUND_TRIP):
                    figures += time_commands(cluster, f"{title}, 30 ms apart", repeats)
    return figures


for backend in ("etcd", "consul", "nomad", "vault"):
    scenario(f"commands-{backend}", repeats=3)(functools.partial(commands, backend))
