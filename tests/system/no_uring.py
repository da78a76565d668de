import errno
import os


def refuse_io_uring():
    """As Docker's default profile does, for this thread and every process that it starts."""
    import seccomp  # The other tests run without it.

    rules = seccomp.SyscallFilter(seccomp.ALLOW)
    if os.geteuid() == 0:
        rules.set_attr(seccomp.Attr.CTL_NNP, 0)  # Or fusermount3 and setuid programs would fail.
    for call in ("io_uring_setup", "io_uring_enter", "io_uring_register"):
        rules.add_rule(seccomp.ERRNO(errno.EPERM), call)
    rules.load()
