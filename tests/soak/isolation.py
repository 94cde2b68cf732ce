"""Checks a program in a way that turns any failure, even a crash or a hang, into a description."""

import multiprocessing
import signal
import traceback

from soak.checking import Fault

MOST_PROCESSOR_SECONDS = 30
MOST_SECONDS = 600  # A deadlock uses no processor time.


def failure_of(program):
    """Return None, or the kind of failure and its details. A hang ends this process."""
    # Python cannot handle a signal while a kernel runs, but the default action needs no handler.
    signal.setitimer(signal.ITIMER_PROF, MOST_PROCESSOR_SECONDS)
    signal.alarm(MOST_SECONDS)
    try:
        program.check()
    except Fault as fault:
        return fault.args
    except Exception as error:
        return type(error).__name__, traceback.format_exc()
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.alarm(0)
    return None


def name_of_exit(code):
    if -code in (signal.SIGPROF, signal.SIGALRM):
        return "hang"
    return f"crash with {signal.Signals(-code).name}" if code < 0 else f"exit with status {code}"


def failure_in_child(program):
    ours, theirs = multiprocessing.Pipe()
    context = multiprocessing.get_context("fork")
    child = context.Process(target=lambda: theirs.send(failure_of(program)), daemon=True)
    child.start()
    theirs.close()
    try:
        return ours.recv()
    except EOFError:
        child.join()
        return (name_of_exit(child.exitcode),)
    finally:
        child.join()
