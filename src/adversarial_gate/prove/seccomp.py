"""The system call filter for bubblewrap, as a BPF program."""

import struct

# Per machine: its audit number, then the system calls socket, socketpair and add_key.
CALLS = {"x86_64": (0xC000003E, 41, 53, 248), "aarch64": (0xC00000B7, 198, 199, 217)}


def program(machine: str) -> bytes:
    """Refuses what namespaces don't confine: Unix and VM sockets, the key ring, and io_uring (425)."""
    audit, socket, pair, add_key = CALLS[machine]
    load, equal, at_least, mask, answer = 0x20, 0x15, 0x35, 0x54, 0x06
    # An instruction, its value, and where to go on if it is true and if it is false.
    steps: list[tuple[int, int, str, str]] = [
        (load, 4, "", ""),
        (equal, audit, "", "deny"),
        (load, 0, "", ""),
        (at_least, 0x40000000, "deny", ""),  # The x32 numbers of the same calls.
        *((equal, call, "deny", "") for call in (add_key, add_key + 1, add_key + 2, 425)),
        (equal, pair, "pair", ""),
        (equal, socket, "", "allow"),
        (load, 16, "", ""),
        (equal, 2, "allow", ""),  # IPv4 and IPv6, on the sandbox's own loopback.
        (equal, 10, "allow", "deny"),
        (load, 24, "", ""),
        (mask, 0xF, "", ""),
        (equal, 1, "allow", ""),  # A stream or a packet pair is only a pipe. Datagrams can go to any path.
        (equal, 5, "allow", "deny"),
        (answer, 0x50001, "", ""),  # EPERM
        (answer, 0x7FFF0000, "", ""),
    ]
    labels = {"pair": len(steps) - 6, "deny": len(steps) - 2, "allow": len(steps) - 1}
    return b"".join(
        struct.pack("HBBI", code, *(labels[to] - at - 1 if to else 0 for to in jumps), value)
        for at, (code, value, *jumps) in enumerate(steps)
    )
