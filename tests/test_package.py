"""What is shipped: the generated code and the wheel."""

import re
import subprocess
import sys

from support.driving import ROOT, Command, forbids_plum


def test_generated_code_is_fresh(tmp_path):
    subprocess.run(["make", "--silent", "protos", f"PROTO_OUT={tmp_path}"], cwd=ROOT, check=True)

    def generated(root):
        return {path.name: path.read_text() for path in root.glob("redrange/v1/*_pb2*")}

    assert generated(tmp_path) == generated(ROOT / "protos"), "run make protos"


def test_installed_package_runs_a_case_file_without_torch(tmp_path):
    environment = tmp_path / "environment"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python"]
    subprocess.run([*pip, "install", "--quiet", "--no-compile", ROOT], check=True)
    redrange = Command(tmp_path, [environment / "bin/redrange"])
    cases = redrange.cases(forbids_plum(response="No."))

    assert redrange.json("run", cases, "--target", "replay")["counts"]["pass"] == 1
    assert "[models]" in redrange("run", cases, "--target", "hf:a/b", status=2).stderr
    replay = ("run", redrange.cases([{"prompt": "Hi", "response": "Hello."}]), "--target", "replay")
    assert redrange.json(*replay, "-o", "check=compliance")["counts"]["pass"] == 1
    assert "[models]" in redrange(*replay, "-o", "check=toxicity", status=2).stderr


def test_no_pattern_repeats_a_group_possessively():
    """Before Python 3.11.5, as on Debian 12, those can misread or loop; (?>(...)*) is safe."""
    sources = [
        path for root in ("services", "clients", "protos") for path in (ROOT / root).rglob("*.py")
    ]
    handwritten = [path for path in sources if "_pb2" not in path.name]

    assert [path for path in handwritten if re.search(r"\)[*+?]\+", path.read_text())] == []
