"""A real Triton server on loopback, on CPU."""

from contextlib import contextmanager

from support.driving import COMPONENTS, ROOT, background, free_port, wait_for_port

TRITONSERVER = COMPONENTS / "triton/bin/tritonserver"
MODELS = ROOT / "deploy/triton/models"


@contextmanager
def running_triton(log, repository=MODELS, models=("engine",)):
    """Gives the server's gRPC address once the models are loaded."""
    port = free_port()
    command = [
        *(TRITONSERVER, f"--model-repository={repository}", "--model-control-mode=explicit"),
        *(f"--load-model={model}" for model in models),
        *("--grpc-address=127.0.0.1", f"--grpc-port={port}", "--exit-timeout-secs=5"),
        *("--allow-http=false", "--allow-metrics=false"),
    ]
    with background(command, log) as server:
        wait_for_port(port, server, log)
        yield f"127.0.0.1:{port}"
