"""Runs a `streamml` command that signals itself at one step of its work.

    python -m tests.service.worker.interrupted STEP COUNT KILL|STOP serve ...

The signal comes the COUNT-th time that STEP is passed. The product has no hooks: its methods are wrapped here.
"""

import itertools
import os
import signal
import sys
from pkgutil import resolve_name

# name: the method, whether the signal comes before or after it, and a condition on its arguments
BATCH_STEPS = {
    "read": ("consumers.learner:Learner.tag", "before", None),
    "tagged": ("consumers.learner:Learner.tag", "after", None),
    "predictions-sent": ("consumers.tenure:Tenure.add", "before", lambda tenure, step: step.parcels),
    "predictions-acknowledged": ("consumers.desk:Desk.keep", "before", None),
    "join-saved": ("consumers.tenure:Tenure.send_entry", "before", None),
    "entry-sent": ("consumers.tenure:Tenure.send_entry", "after", None),
    "entry-read-back": ("consumers.tenure:Tenure.confirm", "before", None),
    "offsets-committed": ("consumers.worker:Worker._confirm", "after", None),
    "feedback-learned": ("consumers.learner:Learner.score", "after", None),
    "claim-sent": ("consumers.worker:Worker._claim", "after", None),
    "claim-read-back": ("consumers.tenure:Tenure.begin", "after", None),
}
CHECKPOINT_STEPS = {
    "model-copied": ("consumers.learner:Learner.snapshot", "after", None),
    "draft-unsynced": ("streamml.model_file:Snapshot._write", "after", None),
    "draft-written": ("streamml.model_file:Snapshot.write", "after", None),
    "previous-kept": ("consumers.state:StateFolder._keep_as_previous", "after", None),
    "checkpoint-replaced": ("consumers.state:StateFolder._write", "after", None),
}
STEPS = BATCH_STEPS | CHECKPOINT_STEPS


def arm(step, count, signal_number):
    path, when, condition = STEPS[step]
    owner, _, name = path.rpartition(".")
    method, passes = resolve_name(path), itertools.count(1)

    def pass_step(moment, args):
        if moment == when and (condition is None or condition(*args)) and next(passes) == count:
            os.kill(os.getpid(), signal_number)

    def wrapped(*args, **kwargs):
        pass_step("before", args)
        result = method(*args, **kwargs)
        pass_step("after", args)
        return result

    setattr(resolve_name(owner), name, wrapped)


if __name__ == "__main__":
    from streamml.cli import main

    arm(sys.argv[1], int(sys.argv[2]), signal.Signals[f"SIG{sys.argv[3]}"])
    sys.exit(main(sys.argv[4:]))
