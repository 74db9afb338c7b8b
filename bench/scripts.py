"""The part that times `dpverify torchrun`, on the scripts that are not in the project."""

import json
import shlex
import sys

from bench.distributed import copied
from bench.page import judged, table
from bench.processes import FOUND, PASSED

SCRIPTS = "python-cases/scripts"
MOST_IMPORTS = 10  # that the proof of the first script may cost


def scripts(setup):
    """the verdict on each training script, and its time beside that of importing torch"""
    folder = copied(setup, SCRIPTS)
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    imported = setup.stage.race({"import": [sys.executable, "-c", "import torch"]}, 3)["import"].seconds
    rows = []
    for words, failing in list(expected.items())[:: 7 if setup.quick else 1]:
        command = [sys.executable, "-m", "dpverify", "torchrun", "--format=json", f"--directory={folder}"]
        run = setup.stage.run([*command, *shlex.split(words)])
        results = json.loads(run.output or "{}").get("results", [])
        refuted = [each["property"] for each in results if each["verdict"] == "refuted"]
        is_right = refuted == failing and run.status == (FOUND if failing else PASSED)
        target, ratio = f"refutes {failing[0]}" if failing else "proved", run.seconds / imported
        if not rows:
            target, is_right = f"{target} within {MOST_IMPORTS} imports", is_right and ratio <= MOST_IMPORTS
        rows.append((f"`{words}`", f"{run.seconds:.0f} s", f"{ratio:.1f}", judged(target, is_right)))
    return table(("command", "time", f"imports of torch, at {imported:.1f} s", "target"), rows)
