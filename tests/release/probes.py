"""Does the binary accept this option, variable or key? Each probe ends in a mistake that is only
noticed once all before it has been accepted, so that no command gets to do anything."""
import re

MISTAKE = "deliberate-mistake"
ANSWER_AT_ONCE = ("help", "version")
OPERANDS = {"hook": [MISTAKE], "install": ["server"], "uninstall": ["server"], "evict": ["n1"],
            "guard": ["--", "true"], "run": ["--", "true"]}
SAMPLES = {"URL": ["http://127.0.0.1:1", "https://[::1]:1", "unix:/run/sample"],
           "URL,...": ["http://127.0.0.1:1,https://localhost:2"],
           "DURATION": ["500ms", "30s", "2m", "1h", "45"], "N": ["3"], "PID": ["30000"],
           "ADDRESS": ["127.0.0.1:1", "unix:/run/sample"], "FILE": ["/run/sample"],
           "PATH": ["/run/sample"], "FOLDER": ["/run/sample"], "NAME": ["sample"],
           "MEMBER": ["n1"], "MEMBER,...": ["n1, n2"], "TEXT": ["some words"],
           "COMMAND": ["/bin/true 'some words'"],
           None: ["true", "yes", "on", "1", "false", "no", "off", "0"]}


def values(argument):
    """For an option whose help shows this argument: each choice, or each form."""
    if "|" not in (argument or ""):
        return SAMPLES[argument]
    return [value for choice in argument.split("|") for value in SAMPLES.get(choice, [choice])]


def spellings(name, option):
    """Each way to give the option, as a list of words."""
    if not option["argument"]:
        return [[f"--{name}"]] + ([[option["letter"]]] if option["letter"] else [])
    choices = values(option["argument"])
    return [[f"--{name}", value] for value in choices] + [[f"--{name}={choices[0]}"]]


def _gets_to_the_mistake(host, command, words=(), lines="", env=None):
    config = host.write("/run/probe.conf", f"{lines}{MISTAKE} = 1\n")
    result = host.bowout(command, *words, "--config", config, *OPERANDS.get(command, []), env=env)
    if {word.lstrip("-") for word in words} & {*ANSWER_AT_ONCE, "h", "V"}:
        return result.code == 0 and "bowout" in result.out
    # `uninstall` goes on in spite of any file, and stops at a host that has no systemd.
    return ("systemd" if command == "uninstall" else MISTAKE) in result.out + result.err


def takes_words(host, command, words):
    return _gets_to_the_mistake(host, command, words)


def takes_key(host, key, argument):
    return all(_gets_to_the_mistake(host, "status", lines=f"{section}{key} = {value}\n")
               for value in values(argument) for section in ("", "[etcd]\n"))


def takes_variable(host, variable, argument):
    """An unknown variable is ignored, so this one must also be named when its value is bad."""
    refusal = host.bowout("status", env={variable: "x" * 100_000})
    return refusal.code == 2 and variable in refusal.err and all(
        _gets_to_the_mistake(host, "status", env={variable: value}) for value in values(argument))


def survey(host):
    """All that the binary's help names, and where each is accepted."""
    text = host.bowout("--help").expect(0).out
    commands = re.findall(r"^  (\w+) ", text.partition("Commands:\n")[2].partition("\n\n")[0], re.M)
    options = {}
    for letter, name, argument in re.findall(r"^  (?:(-\w), )?--([\w-]+)(?: (\S+))?", text, re.M):
        variable, argument = "BOWOUT_" + name.upper().replace("-", "_"), argument or None
        options[name] = {"letter": letter or None, "argument": argument,
                         "variable": variable if takes_variable(host, variable, argument) else None,
                         "key": takes_key(host, name, argument)}
    return {"commands": {command: [name for name, option in options.items()
                                   if takes_words(host, command, spellings(name, option)[0])]
                         for command in commands}, "options": options}
