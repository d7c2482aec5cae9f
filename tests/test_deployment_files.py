"""What can be held of the deployment files without a container engine or a cluster."""

import re
import subprocess
import tomllib
from collections import Counter

import yaml
from support.docs import PAGES, text_of
from support.driving import ROOT


def test_image_tags_in_the_manual_and_the_manifests_are_the_packages_version():
    version = tomllib.loads(text_of("pyproject.toml"))["project"]["version"]
    manifests = [path.read_text() for path in (ROOT / "deploy").rglob("*.yaml")]
    tag = re.compile(r"""(?:redrange-[\w${}]+:|newTag: ["']?)(v?\d[\w.]*\w)""")

    for texts in (manifests, map(text_of, PAGES)):
        assert set(tag.findall("\n".join(texts))) == {version}


def test_each_compose_image_is_built_by_one_service_and_never_pulled_by_another():
    services = yaml.safe_load(text_of("docker-compose.yml"))["services"].values()
    ours = [service for service in services if "redrange-" in service["image"]]

    builds = Counter(service["image"] for service in ours if "build" in service)

    assert builds == {service["image"]: 1 for service in ours}
    assert all("build" in service or service["pull_policy"] == "never" for service in ours)


def test_triton_installer_refuses_a_python_that_the_wheel_lacks(tmp_path):
    (python := tmp_path / "python").write_text("#!/bin/sh\necho 3.14\n")
    python.chmod(0o755)

    command = [ROOT / "deploy/triton/install.sh", python, tmp_path / "triton"]
    ended = subprocess.run(command, capture_output=True, text=True)

    assert ended.returncode == 2
    assert "no backend for Python 3.14. Use Python 3.11 to 3.13" in ended.stderr
    assert not (tmp_path / "triton").exists()
