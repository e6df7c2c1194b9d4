import subprocess
import sys

PREFETCHER = """
import atexit, threading, time
atexit.register(lambda: thread.join(30))  # It runs last, so the thread has time to complain.
import feedline as fl

def slow(x):
    time.sleep(0.2 * x)
    return x

def prefetch():
    for _ in fl.NumpySlicesDataset(range(999), shuffle=False).map(slow).batch(1).loader(workers=1):
        started.set()

started = threading.Event()
thread = threading.Thread(target=prefetch, daemon=True)
thread.start()
started.wait()
time.sleep(0.05)
"""


def test_a_daemon_thread_that_waits_for_a_batch_at_exit_is_quiet():
    done = subprocess.run([sys.executable, "-c", PREFETCHER], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
