"""Does something again and again, on other threads, while a test goes on."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext


@contextmanager
def repeating(database, *actions, pause_s=0.0):
    """Each action gets its own connection, or None. What one raises is raised on leaving."""
    stopping = threading.Event()

    def loop(action):
        with database.connect() if database else nullcontext() as connection:
            while not stopping.wait(pause_s):
                action(connection)

    with ThreadPoolExecutor(len(actions)) as pool:
        loops = [pool.submit(loop, action) for action in actions]
        try:
            yield
        finally:
            stopping.set()
        for finished in loops:
            finished.result()
