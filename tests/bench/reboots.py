"""Machines with real systemd, all told to reboot at once."""
import contextlib
import functools

from figure import Figure, scenario
from fleet import Fleet, FleetMachine
from lab import new_cluster
from pulse import Pulse


@scenario("reboot", repeats=3)
def reboot(repeats):
    figure = Figure("Reboot of three etcd machines at once: time without writes", "ms",
                    "no bowout", 0)
    with contextlib.ExitStack() as stack:
        def enter(make, *args, start=False, **options):
            return stack.enter_context(make(*args, **options))
        fleet = Fleet(functools.partial(enter, new_cluster), functools.partial(enter, FleetMachine),
                      ["etcd"])
        for samples in (figure.baseline, figure.ours):
            if samples is figure.ours:
                fleet.install()
            for _ in range(repeats):
                with Pulse(fleet.cluster) as pulse:
                    fleet.reboot()
                    fleet.wait_back()
                samples.append(pulse.time_without_writes_ms())
    return [figure]
