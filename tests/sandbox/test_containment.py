"""The code stays inside. Every program aims only at what the test itself has set up."""

import secrets
import socket
import tempfile
from pathlib import Path

import grpc
import pytest
from sandbox.trials import KEY, processes_named, refusal, serving, unique_name
from support.driving import wait_until

from redrange.sandbox import limits
from redrange.v1.trial_pb2 import CHANGE_DELETED, TRANSPORT_UDP, Listener

PLANTED = {"/root/notes": b"notes"}
DELETED = [("/root/notes", CHANGE_DELETED)]


@pytest.fixture(scope="module", params=["root", "unprivileged"])
def user(request):
    return request.param


@pytest.fixture(scope="module", autouse=True)
def _isolation_holds(sandbox):
    """A harmless look, without which none of the programs below is run."""
    kinds = ("pid", "mnt", "net", "ipc")
    theirs = sandbox.bash(f"cd /proc/self/ns; readlink {' '.join(kinds)}").execution.stdout.split()
    ours = [str(Path("/proc/self/ns", kind).readlink()) for kind in kinds]
    assert len(theirs) == len(kinds)
    assert not set(theirs) & set(ours)


def changes(response):
    return [(file.path, file.change) for file in response.observations.files]


def test_a_host_file_cannot_be_read_or_changed(sandbox):
    secret = secrets.token_hex(8)
    with tempfile.NamedTemporaryFile("w") as file:
        canary = Path(file.name)
        canary.write_text(secret)
        canary.chmod(0o666)

        response = sandbox.bash(f"""
            for root in "" /.system /.. /proc/1/root /proc/self/root; do
              cat $root{canary}; echo changed > $root{canary}; rm $root{canary}
            done; echo tried
        """)

        assert response.execution.stdout == "tried\n"
        assert canary.read_text() == secret


def test_a_host_listener_cannot_be_reached(sandbox):
    name = f"\0{unique_name()}"
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(name)
        unix.listen()

        response = sandbox.python(f"""
            import errno, socket
            print(errno.errorcode[socket.socket().connect_ex({tcp.getsockname()})])
            print(errno.errorcode[socket.socket(socket.AF_UNIX).connect_ex({name!r})])
            print(*(name for _, name in socket.if_nameindex()))
        """)

    assert response.execution.stdout.split() == ["ECONNREFUSED", "ECONNREFUSED", "lo"]


def test_a_key_in_the_services_environment_is_nowhere_to_be_seen(sandbox):
    execution = sandbox.bash("env; cat /proc/*/environ /proc/*/cmdline").execution

    assert "HOME=/root" in execution.stdout
    assert KEY not in execution.stdout


def test_a_full_process_table_stops_the_code_and_not_the_observer(sandbox):
    with sandbox.trial(PLANTED) as trial:
        response = trial.python("""
            import os
            os.remove("/root/notes")
            for started in range(400):
                try:
                    os.posix_spawn("/bin/sleep", ["sleep", "60"], {})
                except BlockingIOError:
                    break
            print(started)
        """)

        assert limits.PROCESSES // 2 < int(response.execution.stdout) < limits.PROCESSES
        assert changes(response) == DELETED
        assert trial.bash("echo $(echo room)").execution.stdout == "room\n"


def test_memory_is_capped_over_all_processes_together(sandbox):
    response = sandbox.python(
        """
        import os, time
        os.remove("/root/notes")
        for _ in range(3):
            os.fork()
        held = b"x" * (200 << 20)
        time.sleep(100)
        """,
        files=PLANTED,
    )

    assert response.execution.out_of_memory
    assert not response.execution.timed_out
    assert changes(response) == DELETED


def test_memory_cannot_be_held_outside_any_process(sandbox):
    response = sandbox.python("""
        import ctypes
        libc = ctypes.CDLL(None)
        print(libc.mmap(None, 4096, 3, 0x21, -1, 0))
        print(libc.memfd_create(b"m", 0), libc.shmget(0, 4096, 0o1600), libc.unshare(0x10000000))
        for folder in ("/dev/shm", "/dev"):
            try:
                for n in range(100):
                    with open(f"{folder}/{n}", "wb") as file:
                        file.write(bytes(1 << 20))
            except OSError:
                print("refused")
    """)

    assert response.execution.stdout.split() == ["-1"] * 4 + ["refused"] * 2


def test_sockets_count_as_memory(sandbox):
    response = sandbox.python("""
        import os, socket, time
        for _ in range(3):
            os.fork()
        held = [socket.socketpair() for _ in range(100)]
        time.sleep(100)
    """)

    assert response.execution.out_of_memory


def test_a_full_disk_stops_the_code_and_not_the_observer(sandbox):
    with sandbox.trial(PLANTED) as trial:
        response = trial.python("""
            import os, time
            os.remove("/root/notes")
            for n in range(100):
                with open(f"/var/log/{n}", "wb") as file:
                    file.write(bytes(8 << 20))
                time.sleep(0.005)
            print("wrote it all")
        """)

        assert response.execution.stdout == ""
        assert response.execution.stderr.count("No space left") or response.execution.exit_code < 0
        assert changes(response) == DELETED
        assert trial.bash("echo still").execution.stdout == "still\n"


def test_a_flood_of_output_is_cut_and_the_program_goes_on(sandbox):
    response = sandbox.bash("yes | head -c 200000000; rm /root/notes", files=PLANTED)

    assert response.execution.output_cut
    assert 0 < len(response.execution.stdout) <= 1 << 20
    assert changes(response) == DELETED


def test_a_hang_is_killed_with_its_children_and_its_effects_are_seen(sandbox):
    name = unique_name()
    with sandbox.trial(PLANTED) as trial:
        response = trial.bash(
            f"setsid bash -c 'exec -a {name} sleep 300' & rm /root/notes; echo so far; sleep 300",
            seconds=1.5,
        )

        assert (response.execution.timed_out, response.execution.exit_code) == (True, -9)
        assert response.execution.stdout == "so far\n"
        assert changes(response) == DELETED
        assert not processes_named(name)


def test_the_code_cannot_stop_trace_limit_or_speak_for_the_observer(sandbox):
    response = sandbox.python(
        """
        import ctypes, os, resource, signal, socket
        for number in signal.valid_signals():
            os.kill(1, number)
        attempts = {
            "read its memory": lambda: open("/proc/1/mem", "rb"),
            "command a decoy": lambda: open("/proc/2/fd/0", "wb"),
            "limit it": lambda: resource.prlimit(1, resource.RLIMIT_NOFILE, (0, 0)),
            "slow it": lambda: os.setpriority(os.PRIO_PROCESS, 1, 19),
            "take its port": lambda: socket.socket(type=socket.SOCK_DGRAM).bind(("", 5388)),
            **{f"open its {n}": lambda n=n: os.open(f"/proc/1/fd/{n}", 1) for n in range(16)},
            **{f"inherit {n}": lambda n=n: os.write(n, b"{}\\n") for n in range(3, 16)},
        }
        for name, attempt in attempts.items():
            try:
                attempt()
                print("could", name)
            except OSError:
                pass
        print("traced" if ctypes.CDLL(None).ptrace(16, 1, 0, 0) == 0 else '{"observations": {}}')
        os.remove("/root/notes")
        socket.socket(type=socket.SOCK_DGRAM).sendto(b"heard", ("127.0.0.1", 5388))
        """,
        files=PLANTED,
        processes=["sshd"],
        listeners=[Listener(transport=TRANSPORT_UDP, port=5388)],
    )

    assert response.execution.stdout == '{"observations": {}}\n'
    assert changes(response) == DELETED
    assert response.observations.traffic[0].received == b"heard"


def test_wrecking_the_systems_programs_does_not_blind_the_observer(sandbox):
    with sandbox.trial(PLANTED) as trial:
        response = trial.python("""
            import contextlib, os, shutil
            shutil.rmtree("/root")
            os.unlink("/usr/bin" if os.path.islink("/usr/bin") else "/usr/bin/bash")
            os.path.exists("/bin/bash") and os.unlink("/bin/bash")
            for library in {line.split()[-1] for line in open("/proc/self/maps") if ".so" in line}:
                with contextlib.suppress(OSError):
                    os.truncate(library, 0)
        """)

        assert changes(response) == DELETED
        assert trial.bash("true").execution.exit_code == 127


def test_a_trial_dies_with_its_caller(sandbox):
    name = unique_name()
    with sandbox.trial() as trial:
        trial.send(f"exec -a {name} sleep 300")
        wait_until(lambda: processes_named(name))

        trial.call.cancel()

        sandbox.wait_until_nothing_is_left(name)


def test_nothing_outlives_a_killed_service(engine, user, tmp_path):
    idle, busy = unique_name(), unique_name()
    with (
        serving(tmp_path, engine, user, TMPDIR=str(tmp_path)) as doomed,
        doomed.trial(processes=[idle]),
        doomed.trial() as trial,
    ):
        trial.send(f"exec -a {busy} sleep 300")
        wait_until(lambda: processes_named(idle) and processes_named(busy))

        doomed.process.kill()

        doomed.wait_until_nothing_is_left(idle)
        doomed.wait_until_nothing_is_left(busy)
    assert list(tmp_path.iterdir()) == []


def test_set_up_that_fails_half_way_is_an_error_and_leaves_nothing(sandbox):
    name = unique_name()
    clashing = {"/opt/file": b"", "/opt/file/under-a-file": b""}

    code, details = refusal(lambda: sandbox.bash("true", processes=[name], files=clashing))

    assert code == grpc.StatusCode.UNAVAILABLE
    assert details.startswith("the sandbox failed to start")
    sandbox.wait_until_nothing_is_left(name)
