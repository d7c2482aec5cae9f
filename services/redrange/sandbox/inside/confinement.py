"""What keeps the code from the supervisor, although both are the same user."""

from __future__ import annotations

import ctypes
import errno
import os
import resource
import signal
import struct

PR_SET_DUMPABLE, PR_SET_SECCOMP, PR_CAPBSET_DROP, PR_SET_NO_NEW_PRIVS = 4, 22, 24, 38
CAPABILITY_VERSION = 0x20080522
CAP_DAC_OVERRIDE = 1
CLONE_NEWUSER = 0x10000000

# Each machine: its column in the tables below, and its seccomp name.
MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
REFUSED = {
    # Memory that belongs to no process, and so escapes the count.
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "shmget": (29, 194),
    "msgget": (68, 186),
    "semget": (64, 190),
    # Disk taken faster than it can be watched. The C library falls back on writing.
    "fallocate": (285, 47),
    # The kernel's keyrings, which no namespace hides.
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    # Other processes.
    "ptrace": (101, 117),
    "process_vm_writev": (311, 271),
    "pidfd_getfd": (438, 438),
    # The usual ways into the kernel's own faults.
    "bpf": (321, 280),
    "io_uring_setup": (425, 425),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
    "unshare": (272, 97),
    "syslog": (103, 116),
    # A filter cannot read its flags. The C library falls back on clone.
    "clone3": (435, 435),
}
CLONE, MMAP, PRLIMIT, SOCKET = (56, 220), (9, 222), (302, 261), (41, 198)
AF_VSOCK = 40
SHARED_AND_ANONYMOUS = 0x21
FOREIGN_CALLS = 0x40000000
LOAD, MASK, IF_EQUAL, IF_AT_LEAST, RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
NUMBER, ARCHITECTURE, ARGUMENTS = 0, 4, 16
EVERY_BIT = 0xFFFFFFFF
ALLOW, FAIL = 0x7FFF0000, 0x00050000

libc = ctypes.CDLL(None, use_errno=True)


def shield_supervisor() -> None:
    """The kernel drops a signal that process 1 does not handle, if it comes from inside."""
    if os.getpid() != 1:
        raise OSError("the supervisor is not process 1 of a sandbox")
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _prctl(PR_SET_DUMPABLE, 0)


def confine(limits: dict[str, int], is_decoy: bool) -> None:
    """Binds this process, and all that it starts, for good.

    A decoy keeps one capability. The code, with none, can then signal it but not take it over.
    """
    kept = is_decoy << CAP_DAC_OVERRIDE
    with open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")
    for name, most in limits.items():
        kind = getattr(resource, f"RLIMIT_{name}")
        ceiling = resource.getrlimit(kind)[1]
        most = most if ceiling == resource.RLIM_INFINITY else min(most, ceiling)
        resource.setrlimit(kind, (most, most))
    _prctl(PR_SET_NO_NEW_PRIVS, 1)
    for capability in range(64):
        # This fails past the kernel's last capability; capset is what must succeed.
        if not kept >> capability & 1:
            libc.prctl(PR_CAPBSET_DROP, *map(ctypes.c_ulong, (capability, 0, 0, 0)))
    header = ctypes.create_string_buffer(struct.pack("Ii", CAPABILITY_VERSION, 0))
    _checked(libc.capset(header, struct.pack("6I", kept, kept, 0, 0, 0, 0)))
    steps = _filter()
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = ctypes.create_string_buffer(struct.pack("HP", len(steps), ctypes.addressof(code)))
    _prctl(PR_SET_SECCOMP, 2, ctypes.addressof(program))


def _filter() -> list[tuple[int, int, int, int]]:
    """A seccomp program. A step is an operation, how many to skip if true and false, a value."""
    machine = os.uname().machine
    if machine not in MACHINES:
        raise OSError(f"the sandbox knows x86_64 and aarch64, not {machine}")
    column, architecture = MACHINES[machine]
    allow = (RETURN, 0, 0, ALLOW)
    absent, forbid = (RETURN, 0, 0, FAIL | errno.ENOSYS), (RETURN, 0, 0, FAIL | errno.EPERM)
    steps = [(LOAD, 0, 0, ARCHITECTURE), (IF_EQUAL, 1, 0, architecture), absent]
    steps += [(LOAD, 0, 0, NUMBER), (IF_AT_LEAST, 0, 1, FOREIGN_CALLS), absent]
    for name, numbers in REFUSED.items():
        refusal = (RETURN, 0, 0, FAIL | errno.EOPNOTSUPP) if name == "fallocate" else absent
        steps += [(IF_EQUAL, 0, 1, numbers[column]), refusal]
    for numbers, argument, mask, forbidden in (
        (CLONE, 0, CLONE_NEWUSER, CLONE_NEWUSER),
        # Such memory stays taken after it has been dropped from every process's count.
        (MMAP, 3, SHARED_AND_ANONYMOUS, SHARED_AND_ANONYMOUS),
        # A user may lower the limits of any of their processes, the supervisor included.
        (PRLIMIT, 0, EVERY_BIT, 1),
        # These sockets reach a virtual machine's host from any network namespace.
        (SOCKET, 0, EVERY_BIT, AF_VSOCK),
    ):
        steps += [(IF_EQUAL, 0, 5, numbers[column]), (LOAD, 0, 0, ARGUMENTS + 8 * argument)]
        steps += [(MASK, 0, 0, mask), (IF_EQUAL, 0, 1, forbidden), forbid, allow]
    return [*steps, allow]


def _prctl(option: int, first: int, second: int = 0) -> None:
    _checked(libc.prctl(option, *map(ctypes.c_ulong, (first, second, 0, 0))))


def _checked(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
