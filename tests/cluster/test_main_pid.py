"""$MAINPID names the process for a `stop` that a unit runs."""
from lab.programs import is_running


def test_stop_takes_its_process_from_mainpid_unless_one_is_named(host):
    main, named = host.spawn(["sleep", "600"]), host.spawn(["sleep", "600"])
    env = {"MAINPID": str(main.own_pid)}
    host.bowout("stop", "--backend", "none", "--pid", named.own_pid, env=env).expect(0)
    assert not is_running(named) and is_running(main)
    host.bowout("stop", "--backend", "none", env=env).expect(0)
    assert not is_running(main)


def test_mainpid_that_is_no_number_is_named(host):
    host.bowout("stop", "--backend", "none", env={"MAINPID": "-1"}).expect(2, "MAINPID")
