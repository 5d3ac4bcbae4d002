"""`install` and `uninstall`."""
import random
import re
import shutil

import pytest

from wine import LONGEST_PRESHUTDOWN_MS, RUNNING

AUTO_START = 2


def install(service, wine, *options):
    return service.install("--backend", "none", *options, "--", wine.stand_in, "die", "0")


def assert_nothing_made(service):
    assert not service.exists()
    assert service.wine.registry(rf"Services\EventLog\Application\bowout-{service.name}") is None
    assert not service.dir.exists()


def test_defaults(wine, service):
    install(service, wine).expect(0, "output.log")
    stored = service.query()
    assert stored["account"] == r"NT AUTHORITY\LocalService"
    assert stored["start_type"] == AUTO_START
    assert stored["command"].startswith(r'"C:\Program Files\bowout\bowout.exe" run ')
    assert " --hold=forever --reboot-hold=forever " in stored["command"]
    assert stored["preshutdown_ms"] == LONGEST_PRESHUTDOWN_MS
    source = wine.registry(rf"Services\EventLog\Application\bowout-{service.name}")
    assert wine.path(wine.exe) in source

    service.uninstall().expect(0)
    assert not service.exists()
    assert wine.registry(rf"Services\EventLog\Application\bowout-{service.name}") is None
    assert service.log_file.exists()


def test_the_preshutdown_limit_follows_the_budget_without_a_hold(wine, service):
    install(service, wine, "--reboot-hold=0",
            "--wait", "7s", "--timeout", "11s", "--kill-after", "1500ms").expect(0)
    assert service.query()["preshutdown_ms"] == 7000 + 11000 + 1500 + 15000


@pytest.mark.parametrize("given, stored", [("networkservice", r"NT AUTHORITY\NetworkService"),
                                           ("LocalSystem", "LocalSystem")])
def test_account(wine, service, given, stored):
    install(service, wine, "--account", given).expect(0)
    assert service.query()["account"] == stored


def test_paths_and_arguments_reach_the_server_unchanged(wine, make_service, server):
    folder = wine.drive / "Program Files/Büro 服务 & co"
    folder.mkdir()
    program = folder / "sérver one.exe"
    shutil.copy(wine.stand_in, program)
    pick = random.Random(5)
    arguments = ["", "two words", 'say "hi"', "C:\\ends in\\", '\\\\"', "%PATH%", "*", "ü😀", "--",
                 *("".join(pick.choices('a \t"\\^&é', k=pick.randrange(9))) for _ in range(100))]
    service = make_service("étcd 一")
    service.log_file = folder / "lögs here/out put.log"
    service.install("--backend", "none", "--log-file", service.log_file, "--", program,
                    server.host, server.port, *arguments).expect(0)
    service.start()
    service.wait_log("listening")
    assert re.findall(r"^argument <(.*)>$", service.log(), re.M) == arguments
    assert f"folder <{wine.path(folder)}>" in service.log()


def test_relative_paths_are_taken_from_where_install_ran(wine, service, server):
    here = wine.drive / service.name
    (here / "work").mkdir(parents=True)
    shutil.copy(wine.stand_in, here / "server.exe")
    service.log_file = here / "my.log"
    (here / "my.conf").write_text("backend = none\n")
    service.install("--config", "my.conf", "--workdir", "work", "--log-file", "my.log", "--",
                    r".\server", server.host, server.port, cwd=here).expect(0)
    service.start()
    service.wait_log(f"folder <{wine.path(here / 'work')}>")


def test_a_repeat_changes_nothing(wine, service):
    assert install(service, wine, "--json").expect(0).json["changed"]
    assert not install(service, wine, "--json").expect(0).json["changed"]
    assert wine.bowout("uninstall", service.name, "--json").expect(0).json["changed"]
    assert not wine.bowout("uninstall", service.name, "--json").expect(0).json["changed"]


def test_a_repeat_gives_holds_to_a_service_that_has_none(wine, service):
    """Release 0.2.0 wrote this line, but for the two options."""
    install(service, wine).expect(0)
    whole = service.query()
    bare = whole["command"].replace(" --hold=forever --reboot-hold=forever", "")
    assert wine.probe("set-command", service.name, bare) == {}
    assert service.query()["command"] == bare != whole["command"]
    assert not install(service, wine, "--dry-run", "--json").expect(0).json["changed"]
    assert service.query()["command"] == bare
    install(service, wine).expect(0, "was updated")
    assert service.query() == whole


def test_dry_run(wine, service):
    install(service, wine, "--dry-run").expect(0, "stand_in.exe")
    assert_nothing_made(service)
    install(service, wine).expect(0)
    wine.bowout("uninstall", service.name, "--dry-run").expect(0)
    assert service.exists()


def test_a_name_in_use_by_other_settings(wine, service):
    install(service, wine).expect(0)
    before = service.query()
    install(service, wine, "--wait", "1s").expect(2, "in use", "bowout uninstall")
    assert service.query() == before


def test_a_service_that_is_not_ours_is_left_alone(wine, service):
    wine.run("sc", "create", service.name, "binpath=", wine.stand_in).expect(0)
    before = service.query()
    install(service, wine).expect(2, "in use")
    service.uninstall().expect(3, "did not make")
    assert service.query() == before


def test_uninstall_does_not_stop_a_server(wrapped, server):
    wrapped.uninstall().expect(3, "stop it first")
    assert wrapped.query()["state"] == RUNNING and server.listening()


@pytest.mark.parametrize("name, content, phrase", [
    ("absent.exe", None, "no such program"),
    ("text.exe", "hello", "not a Windows program"),
    ("start.bat", "echo", "batch file"),
])
def test_a_server_that_cannot_be_run(wine, service, name, content, phrase):
    if content:
        (wine.drive / name).write_text(content)
    service.install("--backend", "none", "--", wine.drive / name).expect(2, name, phrase)
    assert_nothing_made(service)


@pytest.mark.parametrize("option, value, phrase", [
    ("--log-file", r"C:\windows", "cannot write the log file"),
    ("--log-file", r"C:\windows\notepad.exe\a\b.log", "cannot write the log file"),
    ("--log-file", r"Q:\b.log", "cannot write the log file"),
    ("--workdir", r"C:\absent", r"C:\absent"),
    ("--account", "nobody-of-this-name", "cannot find the account"),
    ("--mode", "hook", "--mode hook"),
])
def test_a_bad_option(wine, service, option, value, phrase):
    install(service, wine, option, value).expect(2, phrase)
    assert_nothing_made(service)


@pytest.mark.parametrize("name", [r"..\up", "a/b", "dot.", "x" * 81])
def test_a_bad_name(wine, name):
    wine.bowout("install", name, "--backend", "none", "--", wine.stand_in).expect(2, "cannot name")


def test_a_failure_after_the_service_was_created_takes_it_all_back(wine, service):
    # Wine has no virtual accounts, which shows only when the new service's is looked up.
    install(service, wine, "--account", rf"NT SERVICE\{service.name}").expect(
        2, "cannot create the service", "cannot find the account")
    assert_nothing_made(service)


def test_without_administrator_rights(wine, service):
    def as_user(*args):
        return wine.run(wine.probe_exe, "as-user", wine.bowout_line(*args))

    as_user("install", service.name, "--backend", "none", "--", wine.stand_in).expect(
        1, "administrator rights")
    assert_nothing_made(service)
    install(service, wine).expect(0)
    as_user("uninstall", service.name).expect(1, "administrator rights")
    assert service.exists()
