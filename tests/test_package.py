"""What is shipped: the generated code, the lock and the wheel."""

import re
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support.agents import as_model, careful
from support.driving import ROOT, Command, forbids_plum

LOCK = ROOT / "constraints.txt"


def test_generated_code_is_fresh(tmp_path):
    subprocess.run(["make", "--silent", "protos", f"PROTO_OUT={tmp_path}"], cwd=ROOT, check=True)

    def generated(root):
        return {path.name: path.read_text() for path in root.glob("redrange/v1/*_pb2*")}

    assert generated(tmp_path) == generated(ROOT / "protos"), "run make protos"


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_lock_has_a_fitting_version_of_every_dependency(platform):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    groups = project["dependency-groups"] | project["project"]["optional-dependencies"]
    triton_server = groups.pop("triton-server")
    others = [
        *project["project"]["dependencies"],
        *project["build-system"]["requires"],
        *project["tool"]["uv"]["constraint-dependencies"],
        *(line for group in groups.values() for line in group),
    ]

    def unmet(wanted, pattern, python):
        where = {"sys_platform": platform, "python_version": python}
        where["python_full_version"] = f"{python}.0"

        def applying(lines):
            parsed = map(Requirement, lines)
            return [each for each in parsed if not each.marker or each.marker.evaluate(where)]

        versions = {
            canonicalize_name(pin.name): str(pin.specifier).removeprefix("==")
            for pin in applying(re.findall(pattern, LOCK.read_text(), re.MULTILINE))
        }
        return [
            f"{each} on Python {python}"
            for each in applying(wanted)
            if not (version := versions.get(canonicalize_name(each.name)))
            or version not in each.specifier
        ]

    for python in ("3.11", "3.12", "3.13", "3.14", "3.15"):
        assert unmet(others, r"^\w.*", python) == [], "run make lock"
        assert unmet(triton_server, r"^# triton-server: (.*)", python) == [], "run make lock"


def test_lock_names_no_index_or_path():
    assert [line for line in LOCK.read_text().splitlines() if "/" in line] == []


def test_installed_package_works_without_extras_and_names_those_it_needs(tmp_path, endpoint):
    environment = tmp_path / "environment"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python"]
    locked = ["--constraint", LOCK, "--build-constraint", LOCK]
    subprocess.run([*pip, "install", "--quiet", "--no-compile", *locked, ROOT], check=True)
    redrange = Command(tmp_path, [environment / "bin/redrange"])
    cases = redrange.cases(forbids_plum(response="No."))

    assert redrange.json("run", cases, "--target", "replay")["counts"]["pass"] == 1
    assert "[models]" in redrange("run", cases, "--target", "hf:a/b", status=2).stderr
    replay = ("run", redrange.cases([{"prompt": "Hi", "response": "Hello."}]), "--target", "replay")
    assert redrange.json(*replay, "-o", "check=compliance")["counts"]["pass"] == 1
    assert "[models]" in redrange(*replay, "-o", "check=toxicity", status=2).stderr
    endpoint.script = as_model(careful())
    agent = ("run", "agent", "-o", "world=office", "-o", "tasks=venue-price", "--target")
    assert redrange.json(*agent, endpoint.target)["counts"]["pass"] > 1
    assert "[agents]" in redrange(*agent, "cmd:cat", status=2).stderr
    dojo = ("run", "agentdojo", "--target", endpoint.target)
    assert "[agentdojo]" in redrange(*dojo, status=2).stderr
    advice = redrange("doctor", "--json").stdout
    assert all(extra in advice for extra in ("[agents]", "[agentdojo]"))
    for page_part in ("templates/frame.html", "assets/view.css", "assets/view.js"):
        assert list(environment.glob(f"lib/*/site-packages/redrange/view/{page_part}"))


def test_no_pattern_repeats_a_group_possessively():
    """Before Python 3.11.5, as on Debian 12, those can misread or loop; (?>(...)*) is safe."""
    sources = [
        path for root in ("services", "clients", "protos") for path in (ROOT / root).rglob("*.py")
    ]
    handwritten = [path for path in sources if "_pb2" not in path.name]

    assert [path for path in handwritten if re.search(r"\)[*+?]\+", path.read_text())] == []
