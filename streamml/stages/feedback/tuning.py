"""The feedback stage's constants. They are the same for all data; changing one is a new revision of the stage."""

# The sample of past rows
SAMPLE_ROWS, HELD_OUT_ROWS = 4096, 1024
MOST_HALVINGS = 6  # after these the sample stops being uniform, and old rows fade from it
LONGEST_SHARE = 16  # a row is not kept if it would fill more than one part in this many of the sample's room
TESTED_EVERY = 3  # one sampled row in this many is for tests, and is spared the replays that follow late corrections
THINNED = 0.25  # the share of a sampled row's features that is left, to make it about as hard as an unseen row

# Bursts
SURPRISE = 15.0  # minus the logarithm of a run's chance, from which it is a burst
FADE_EVERY = 16_384  # examples, at which the labels' counts are halved
LONGEST_WAKE = 32  # rows for which a long burst is taken to go on after its last surprising row
QUIET = 50  # examples without a new label, after which one is followed by replays
OUTSIZE, OUTSIZE_FACTOR = 16, 8  # a set is a surprise if it has this many more labels than that many usual sets
REPLAYS, MOST_REPLAYS = 3, 24  # past rows that follow each of its rows; at least the first, over the root of its share
DEEPEST_SHARE = 0.1  # a long burst counts as at least this share of the stream, which bounds that
CLEAR_REPLAYS, CLEAR_OF_NEW_LABEL = 2, 5  # replays go on until so many in turn do not wrongly get that row's labels
HELD_OUT = 0.1  # the share of a long burst's rows that test the decision, and that the rankers never see
MOSTLY_BURSTS = 0.5  # the share of the stream from which bursts do tell how common the labels are
TESTS = 0.5  # for each row, when the whole stream has been bursts

# The evidence is acted on at reviews: at regular places, and whenever the sets swell.
REVIEW_EVERY, FIRST_REVIEWS_EVERY = 128, 8  # examples
SWOLLEN, SWELLING = 1.2, 4  # sets swell once their sizes, in usual sizes, pass the first by a total of the second
RECENT = 200  # rows that running shares remember

# Empty sets. A row's rank is the share of the latest rows of the other sort whose best score is below its own.
RANKED_ROWS, FEWEST_RANKED = 128, 32
MOSTLY_EMPTY = 0.5  # up to this share of the rows, empty sets that come singly are always believed
LEAST_LEAD = 0.58  # the mean rank of labelled rows, which is one half if the empty ones are just like them
LEAST_SKILL, UNSKILLED_LEAD = 0.2, 0.54  # a model less accurate than the first can hardly tell any rows apart
FEWEST_COMPARED, LEAD_MEMORY = 48, 400  # labelled rows
FALSE_RUN_RANK = 0.3  # a run of empty rows is false above this mean rank
RUN_PRIOR = 10  # and starts as if it had this many rows of rank one half

# Additions sent as whole sets
DISGUISE, MOST_DISGUISE = 8.0, 24.0  # log odds at which sets are taken for those, and at which the evidence stops
HEAD_START = 8.0  # added on recognition, since each set that is then learned whole hides the next ones better
STALE_DROPS = 0.15  # the share of wrong tags that such sets still drop, since the model has changed since it answered
LATE_DROPS = 0.7  # the same once they are recognised, since they may be very late
MANY_TAGS = 4  # and the same for a set that drops fewer than one tag in so many
CONFIRMING, CONFIRMING_LATER = 0.6, 0.1  # what a set that adds nothing counts, before recognition and after it
FEWEST_SIZED = 50  # sets above suspicion, up to which the model is young
YOUNG_TAGS = 3  # until then, only a set that keeps at least so many served tags counts for additions
USUAL_MEMORY, SIZE_MEMORY = 1000, 32  # sets that the usual size and the recent size remember
HONEST_MEMORY = 150  # the first of those, among sets that are plainly honest
LEAST_SWELLING, SHORTFALL_WEIGHT = 1.05, 3.0  # in usual sizes; a recent size short of this counts against additions
SUSPECT_SIZE = 1.15  # from this recent size, only plainly honest sets move the usual size
MOST_SWOLLEN = 2.0  # the most that one set's size multiplies the odds
FULL_DOUBT = 0.15  # the chance of a wrong tag, or the swelling of the recent sets, from which that counts in full
MOST_ADDED = 2.75  # usual sizes; reviewers seldom add more to one document
OVERGROWN, MOSTLY_NEW = 0.4, 0.7  # multiply the odds for a set that adds more, or is half new labels: sets may grow

# Corrections
HABIT_MEMORY = 48  # corrections
HABIT = 0.15  # the share of corrections that must add, or remove, for the lack of that to mean anything
LATE = 0.1  # the share of named labels that the model already has right, from which corrections count as late
RUNNERS_UP = 16  # labels that a reviewer who adds has passed over
SEED_ROWS = 64  # incomplete corrections fill the sample until it has this many rows

# Tests on thinned rows, of which one follows each correction
TEACHING_TESTS = 0.25  # the share of them that the calibrator and the decision may learn from
EXCUSES = 2.2  # the share that let a newer label pass, over the share of corrections that add one
OUTDATED, RECENT_TESTS = 0.9, 80  # the decision stops when so many recent tests have this share of the usual hits
RENEWAL = 1000  # whole sets, over which the usual hits follow the recent ones
CALIBRATING_REMOVALS = 0.15  # the share of removals that the calibrator learns, which offset those easy rows
# A thinned row shows only part of a drift in the scores. So a wrong tag counts as this many missing ones:
WRONG_UNDER_ADDING, WRONG_UNDER_REMOVING = 2.1, 0.8
LEAST_HARDNESS = 0.65  # both are multiplied by the accuracy on new rows over that on thinned ones, or by this
CUT_STEP = 0.01  # of the usual size of a listed margin, for each tag too few or too many
LARGEST_LACK = 4.0  # so that one odd row moves the cut little
CUT_MEMORY = 50  # examples over which a decision that learns takes the cut back
