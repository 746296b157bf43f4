"""`python unpack.py FOLDER ZIP...` extracts the zips, in a process of its own.

It uses threads, since inflating releases the GIL, and a virus scanner makes each new file wait.
"""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from zipfile import ZipFile, ZipInfo

THREADS = 4  # one library is half of all the bytes, so more would gain little


def extract(path: Path, members: Iterator[ZipInfo], folder: Path) -> None:
    with ZipFile(path) as archive:  # one for each thread, since it is not safe to share
        for member in members:
            (folder / member.filename).parent.mkdir(parents=True, exist_ok=True)  # zipfile's own way would race
            archive.extract(member, folder)


if __name__ == "__main__":
    folder, *archives = map(Path, sys.argv[1:])
    for path in archives:
        with ZipFile(path) as archive:
            largest_first = iter(sorted(archive.infolist(), key=lambda member: -member.file_size))
        with ThreadPoolExecutor(THREADS) as pool:
            for thread in [pool.submit(extract, path, largest_first, folder) for _ in range(THREADS)]:
                thread.result()
