"""What the spawned workers of `test_shared_listing.py` run. It imports little, so that they start quickly."""

from pathlib import Path

import patchlens


def read_count():
    """How many times this process has read from a file."""
    return int(Path("/proc/self/io").read_text().split("syscr:")[1].split()[0])


def examples_and_reads(data, indices, connection):
    """Sends each example, or else its error's text, and the number of reads that they took."""
    before = read_count()
    examples = []
    for index in indices:
        try:
            examples.append(data[index])
        except patchlens.Error as error:
            examples.append(str(error))
    connection.send((examples, read_count() - before))
