"""The command lines of dpverify and of its peers."""

import subprocess
import sys

from bench.processes import FOUND, PASSED

GRID = (64, 16)
OURS, Z3, LOOP, HYPOTHESIS, CROSSHAIR = "dpverify", "Z3, one query a size", "plain loop", "Hypothesis", "CrossHair"
PEERS = {Z3: "per_size", LOOP: "loop", HYPOTHESIS: "sampled", CROSSHAIR: "concolic"}
TWO_ROUTINES = ("--only", "dpo[PM]*")


def check(*arguments):
    return [sys.executable, "-m", "dpverify", "check", *map(str, arguments)]


def ranges(k, owners):
    return "--k", f"1..{k}", "--owners", f"1..{owners}"


def faulty(fault):
    """The targets that plant a fault in the built-in model."""
    return () if fault == "none" else (f"bench/faults/{fault}.txt",)


def version(python, package):
    """None if it is not installed."""
    script = f"from importlib.metadata import version; print(version({package!r}))"
    return subprocess.run([python, "-c", script], capture_output=True, text=True).stdout.strip() or None


class Contenders:
    def __init__(self, crosshair_python):
        self.pythons = dict.fromkeys(PEERS, sys.executable) | {CROSSHAIR: crosshair_python}
        if not version(crosshair_python, "crosshair-tool"):
            del self.pythons[CROSSHAIR]

    def commands(self, k, owners, fault="none"):
        """By name: each checks dpoProject and dpoMeans up to these sizes."""
        commands = {OURS: check(*faulty(fault), *ranges(k, owners), *TWO_ROUTINES)}
        for name, python in self.pythons.items():
            commands[name] = [python, "-m", f"bench.peers.{PEERS[name]}", str(k), str(owners), fault]
        return commands

    def warm(self, stage):
        """Brings everyone's files into memory, and makes sure that each tells right code from wrong."""
        for fault, status in (("none", PASSED), ("common", FOUND)):
            for command in self.commands(3, 2, fault).values():
                stage.run(command).expect(status)
            stage.run(check(*faulty(fault), "--format", "json")).expect(status)
