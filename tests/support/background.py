"""Repeats actions on background threads while a test goes on."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext


@contextmanager
def repeating(database, *actions, pause_s=0.0):
    """Calls each action in a loop, on a thread of its own, while inside the `with`.

    Each action is passed its own connection to the database, or None if `database` is None. An
    exception that an action raises is raised again on leaving the `with`.
    """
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
