"""The default ranker's constants. They are the same for all data; changing one is a new revision of the stage."""

import numpy as np

# Irrelevant labels are pushed down to START, where all begin, and relevant ones up to 1 and a margin. A label with few
# examples gets a wide margin: the many rows without it will soon undo what was too much.
START = np.float32(-1)
MARGIN = 7.0  # divided by the root of the label's examples
BIAS = 0.15  # the value of a constant feature
TOLERANCE = np.float32(0.25)  # smaller errors are not worth their time and memory
GRAVE = np.float32(0.7)  # an irrelevant label with a smaller error moves the weights that it has, but gets no new ones
MOST_PUSHED = 8  # irrelevant labels that one row updates, beyond one for each relevant label

# A weight's variance is 1 / (1 / (1 + HEAVY_TAIL * |weight|) + precision).
HEAVY_TAIL = np.float32(5)
PRECISION_GAIN = np.float32(0.5)  # times the square of the feature's value, at each update
MOST_PRECISION = 8  # so that the steps never die out
DAMPING = np.float32(1.5)  # above 1, a step stops short of its target

# The trial of a challenger
SUSPICION = 7.0  # log odds of a collapse that start one; low, because a false alarm costs only a few rows' time
RECENT, LASTING = 200, 2500  # examples that its two leads remember
DEFEAT, CLEAR_LEAD = -8 / RECENT, 2 / RECENT  # recent leads at which it is dropped, and at which it answers
VERDICT_AGE, VICTORY = 10_000, 0.01  # the examples after which it takes over, if its lasting lead is this large

# The incumbent's best labels, as features for the challenger
HINTS, HINT_WEIGHT = 6, 0.25
WEAKEST_HINT = 0.15  # of the way from START to 1
WEANED_AGE = 6000  # examples over which the hints fade to nothing
