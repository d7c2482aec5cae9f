"""The manifests, against a real API server and against the code that they start."""

import re
import shutil
import subprocess
from copy import deepcopy

import pytest
import trustme
import yaml
from support.driving import BIN, ROOT
from support.kubernetes import running_api_server

from redrange.runtime.settings import Settings
from redrange.stack.wiring import DRAIN_SECONDS, SERVICES

APPLY = ("apply", "--validate=strict", "--filename=-")
TRY = ("create", "--validate=strict", "--dry-run=server", "--filename=-")


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    with running_api_server(tmp_path_factory.mktemp("kubernetes")) as kubectl:
        yield kubectl


@pytest.fixture(scope="module")
def apply(kubectl, tmp_path_factory):
    def apply(components):
        folder = tmp_path_factory.mktemp("manifests")
        shutil.copytree(ROOT / "deploy/kubernetes", folder, dirs_exist_ok=True)
        top = folder / "kustomization.yaml"
        top.write_text(top.read_text().replace("components: []", f"components: {components}"))
        documents = list(yaml.safe_load_all(kubectl("kustomize", folder)))
        kubectl(*APPLY, documents=documents)
        return documents

    return apply


@pytest.fixture(scope="module")
def plain(apply):
    return apply([])


@pytest.fixture(scope="module")
def whole(apply, plain):
    """With every optional part, applied as an update."""
    return apply(["triton", "tls"])


def named(documents, kind):
    return {one["metadata"]["name"]: one for one in documents if one["kind"] == kind}


def pods(documents):
    """What the deployments would make. Pod Security refuses pods, and only warns of templates."""
    return {
        name: {"apiVersion": "v1", "kind": "Pod", **deepcopy(template)}
        | {"metadata": template["metadata"] | {"name": name, "namespace": "redrange"}}
        for name, deployment in named(documents, "Deployment").items()
        for template in [deployment["spec"]["template"]]
    }


def container(pod):
    (only,) = pod["spec"]["containers"]
    return only


def variables(pod):
    return {one["name"]: one.get("value") for one in container(pod)["env"]}


def ports(pod):
    return {port["name"]: port["containerPort"] for port in container(pod)["ports"]}


def test_every_pod_is_admitted_as_restricted(kubectl, plain, whole):
    assert pods(whole).keys() == SERVICES.keys() - {"sandbox"} | {"triton"}
    for documents in (plain, whole):
        kubectl(*TRY, documents=pods(documents).values())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"readOnlyRootFileSystem": True}, "unknown field"),
        ({"runAsUser": 0}, 'violates PodSecurity "restricted'),
        # What bubblewrap would need.
        ({"seccompProfile": {"type": "Unconfined"}}, 'violates PodSecurity "restricted'),
    ],
)
def test_server_refuses_a_faulty_pod(kubectl, plain, change, cause):
    pod = pods(plain)["judge"]
    container(pod)["securityContext"] |= change

    refused = kubectl.attempt(*TRY, documents=[pod])

    assert refused.returncode
    assert cause in refused.stderr


def test_every_pod_is_confined_and_has_time_to_drain(whole):
    policy = named(whole, "NetworkPolicy")["stack"]["spec"]
    assert not named(whole, "Secret")
    for pod in pods(whole).values():
        assert container(pod)["securityContext"]["readOnlyRootFilesystem"]
        assert all(
            {"cpu", "memory"} <= container(pod)["resources"][kind].keys()
            for kind in ("requests", "limits")
        )
        assert pod["spec"]["terminationGracePeriodSeconds"] > DRAIN_SECONDS
        assert policy["podSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
        assert {port["port"] for rule in policy["ingress"] for port in rule["ports"]} == ports(
            pod
        ).keys()


def test_variables_and_images_are_those_of_the_code(whole):
    dockerfile = (ROOT / "Dockerfile").read_text()
    source = "".join(
        (ROOT / path).read_text()
        for path in ("services/redrange/common/tls.py", "clients/python/redrange/cli/main.py")
    )
    known = {f"REDRANGE_{field.upper()}" for field in Settings.model_fields}
    known |= set(re.findall(r"REDRANGE_\w+", source))

    assert set(re.findall(r"REDRANGE_\w+", str(whole))) <= known
    for pod in pods(whole).values():
        target = re.fullmatch(r"registry.example/redrange-(\w+):.+", container(pod)["image"])[1]
        assert f" AS {target}\n" in dockerfile
        assert f"--uid {pod['spec']['securityContext']['runAsUser']} " in dockerfile


def test_addresses_lead_to_the_ports_that_are_served(plain):
    services = named(plain, "Service")
    for name, pod in pods(plain).items():
        own, port, service = variables(pod), ports(pod)["grpc"], services[name]["spec"]
        assert container(pod)["args"] == ["serve", name]
        assert own["REDRANGE_LISTEN"] == f"0.0.0.0:{port}"
        scraped = pod["metadata"]["annotations"]["prometheus.io/port"]
        assert own["REDRANGE_METRICS_LISTEN"] == f"0.0.0.0:{scraped}"
        assert ports(pod)["metrics"] == int(scraped)
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            assert container(pod)[probe]["grpc"] == {"port": port}
        assert (service["clusterIP"], service["ports"][0]["port"]) == ("None", port)
        assert service["selector"] == pod["metadata"]["labels"]
        for worker in services.keys() - {"controller"}:
            assert own[f"REDRANGE_{worker.upper()}_ADDRESS"] == f"dns:///{worker}:{port}"


def test_server_starts_with_a_pods_settings_and_its_tls_probe_tells(redrange, whole):
    """Mounted files are put in a folder, and every address is on loopback."""
    pod, authority = pods(whole)["questions"], trustme.CA()
    certificate = authority.issue_cert("redrange")
    (access,) = named(whole, "ConfigMap").values()
    volumes = {
        "access": {name: text.encode() for name, text in access["data"].items()},
        "tls": {
            "ca.crt": authority.cert_pem.bytes(),
            "tls.crt": certificate.cert_chain_pems[0].bytes(),
            "tls.key": certificate.private_key_pem.bytes(),
        },
    }
    for mount in container(pod)["volumeMounts"]:
        (folder := redrange.folder / mount["mountPath"][1:]).mkdir(parents=True)
        for name, content in volumes.get(mount["name"], {}).items():
            (folder / name).write_bytes(content)
    settings = {
        name: f"{redrange.folder}{value}" if value.startswith("/") else value
        for name, value in variables(pod).items()
        if value and not name.endswith(("_LISTEN", "_ADDRESS"))
    }
    server, address = redrange.serve("questions", REDRANGE_TOKEN="secret", **settings)
    program, *arguments, probed = container(pod)["readinessProbe"]["exec"]["command"]
    probe = [BIN / program, *arguments, address]

    assert probed == f"127.0.0.1:{ports(pod)['grpc']}"
    assert subprocess.run(probe, env=settings).returncode == 0
    server.terminate()
    server.wait()
    assert subprocess.run(probe, env=settings).returncode == 1
