"""Does something again and again, on other threads, while a test goes on."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager


@contextmanager
def repeating(database, *actions, pause_s=0.0):
    """Each action gets a connection of its own. What one raises is raised on leaving."""
    stopping = threading.Event()

    def loop(action):
        with database.connect() as connection:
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
