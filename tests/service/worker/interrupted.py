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
    "read": ("consumers.replica.served_model:ServedModel.tag", "before", None),
    "tagged": ("consumers.replica.served_model:ServedModel.tag", "after", None),
    "predictions-sent": (
        "consumers.worker.owned_partition:OwnedPartition.add",
        "before",
        lambda owned, batch: batch.deliveries,
    ),
    "predictions-acknowledged": ("consumers.replica.replica:Replica.commit_followers", "before", None),
    "join-saved": (
        "consumers.worker.owned_partition:OwnedPartition.send_entry",
        "before",
        lambda owned, now: owned._draft.entry.blocks,
    ),
    "entry-sent": ("consumers.worker.owned_partition:OwnedPartition.send_entry", "after", None),
    "entry-read-back": ("consumers.worker.owned_partition:OwnedPartition.confirm", "before", None),
    "offsets-committed": ("consumers.worker.loop:Worker._publish", "after", None),
    "feedback-learned": ("consumers.replica.served_model:ServedModel.score", "after", None),
    "claim-sent": ("consumers.worker.loop:Worker._claim", "after", None),
    "claim-read-back": ("consumers.worker.owned_partition:OwnedPartition.begin", "after", None),
}
CHECKPOINT_STEPS = {
    "model-copied": ("consumers.replica.served_model:ServedModel.snapshot", "after", None),
    "draft-unsynced": ("streamml.model.file:Snapshot._write", "after", None),
    "draft-written": ("streamml.model.file:Snapshot.write", "after", None),
    "previous-kept": ("consumers.worker.state_folder:StateFolder._link_previous", "after", None),
    "checkpoint-replaced": ("consumers.worker.state_folder:StateFolder._write", "after", None),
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
    from streamml.cli.app import main

    arm(sys.argv[1], int(sys.argv[2]), signal.Signals[f"SIG{sys.argv[3]}"])
    sys.exit(main(sys.argv[4:]))
