"""Random calls through three mounts, each held against the same call on a local directory."""
import mmap
import os
import random
import stat

import pytest
from support import (EXCHANGE, KEEP_SIZE, NOREPLACE, PUNCH_HOLE, fallocate, rename, same_trees)

SEEDS = range(1, 1 + int(os.environ.get("SANFS_SEEDS", 2)))
STEPS = 6000
MOST_OPEN = 12


def described(status):
    is_directory = stat.S_ISDIR(status.st_mode)
    return status.st_mode, is_directory or (status.st_size, status.st_nlink)


def through_mapping(descriptor, offset, data):
    size = os.fstat(descriptor).st_size
    if size == 0:
        return None
    with mmap.mmap(descriptor, size) as mapping:
        offset %= size
        old = mapping[offset:offset + len(data)]
        mapping[offset:offset + len(old)] = data[:len(old)]
        mapping.flush()
    return old


def call_on_names(dice):
    """Returns a call that takes a root."""
    one, other = ("/".join(dice.choices("abc", k=dice.choice([1, 2, 2]))) for _ in range(2))
    name, value = "user." + dice.choice("xy"), dice.randbytes(dice.randrange(200))
    mode, flags = 0o700 | dice.randrange(0o100), dice.choice([0, 0, NOREPLACE, EXCHANGE])
    return dice.choice([
        lambda root: described(os.lstat(root / one)),
        lambda root: sorted(os.listdir(root / one)),
        lambda root: (root / one).read_bytes(),
        lambda root: os.mkdir(root / one),
        lambda root: os.rmdir(root / one),
        lambda root: os.unlink(root / one),
        lambda root: os.link(root / one, root / other),
        lambda root: rename(root / one, root / other, flags),
        lambda root: os.chmod(root / one, mode),
        lambda root: os.truncate(root / one, len(value)),
        lambda root: os.setxattr(root / one, name, value),
        lambda root: os.getxattr(root / one, name),
        lambda root: os.removexattr(root / one, name),
    ])


def call_on_data(dice):
    """Returns a call that takes a descriptor."""
    offset, length = (dice.randrange(2 ** dice.randint(1, bits)) for bits in (22, 19))
    data, mode = dice.randbytes(length + 1), dice.choice([0, KEEP_SIZE, KEEP_SIZE | PUNCH_HOLE])
    return dice.choice([
        *[lambda file: os.pread(file, length, offset)] * 4,
        *[lambda file: os.pwrite(file, data, offset)] * 3,
        lambda file: through_mapping(file, offset, data),
        lambda file: os.ftruncate(file, offset),
        lambda file: fallocate(file, mode, offset, len(data)),
        lambda file: described(os.fstat(file)),
        lambda file: os.lseek(file, 0, os.SEEK_END),
    ])


def outcome(call, target):
    try:
        return call(target)
    except OSError as error:
        return OSError, error.errno


def open_both(dice, roots):
    path = "/".join(dice.choices("abc", k=dice.choice([1, 2])))
    flags = dice.choice([os.O_RDONLY, os.O_RDWR, os.O_RDWR, os.O_WRONLY, os.O_WRONLY | os.O_APPEND])
    flags |= dice.choice([0, os.O_CREAT, os.O_CREAT, os.O_CREAT | os.O_EXCL, os.O_TRUNC])
    if (roots[0] / path).is_dir():
        return []
    pair = [outcome(lambda root: os.open(root / path, flags), root) for root in roots]
    if all(isinstance(descriptor, int) for descriptor in pair):
        return [pair]
    assert pair[0] == pair[1]
    return []


def follow_model(local, mounts, seed):
    local.mkdir()
    dice, held = random.Random(seed), []
    try:
        for step in range(STEPS):
            targets = [local, dice.choice(mounts)]
            if dice.random() < 0.2:
                held += open_both(dice, targets)
                if len(held) > MOST_OPEN:
                    list(map(os.close, held.pop(dice.randrange(len(held)))))
                continue
            call = call_on_names(dice)
            if held and dice.random() < 0.6:
                call, targets = call_on_data(dice), dice.choice(held)
            expected, found = (outcome(call, target) for target in targets)
            if expected != found:
                pytest.fail(f"step {step}, line {call.__code__.co_firstlineno}: "
                            f"{str(found)[:80]} instead of {str(expected)[:80]}")
    finally:
        for pair in held:
            list(map(os.close, pair))
    for mount in mounts:
        same_trees(local, mount)


@pytest.mark.parametrize("seed", SEEDS)
def test_three_mounts_answer_as_one_local_directory_does(new_cluster, folder, seed):
    follow_model(folder / "local", new_cluster.up("--clients", "3").mounts(), seed)
