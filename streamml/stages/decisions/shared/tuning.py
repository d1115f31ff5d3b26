"""The shared decision's constants. They are the same for all data; changing one is a new revision of the stage."""

# Candidates
SPARE_CANDIDATES = 2  # beyond twice the usual number of labels
YOUNG_CANDIDATES = 8  # more at first, while the scores say little
YOUNG_EXAMPLES = 20  # after this many, what only a young model needs begins to fade
NAME_LIFT, NOVEL_NAME_LIFT = 0.5, 4.0  # log odds that a name in the row adds towards being a candidate
ESTIMATE_LIFT, LIKE_EXAMPLES_LIFT, LIKE_NAME_LIFT = 6.0, 6.0, 10.0  # the same for each channel of an embedding
NEIGHBOURS = 6  # best candidates whose presence bears on the others
OTHERS_GAP = 0.1  # log odds between the last candidate and the best of the other labels

# Scores as rough log odds
ODDS_PER_SPREAD = 2.5  # for a score at the usual distance from halfway between relevant and irrelevant ones
LOWEST_ODDS, HIGHEST_ODDS = -9.0, 7.0
PRESENCE_SHIFT = 1  # log odds; it lets a near miss count as partly present
CERTAIN_ODDS = 2  # above this the odds may level off, since even the surest answers are sometimes wrong
RELEVANT_MEMORY, IRRELEVANT_MEMORY = 2000, 10_000  # candidates that a channel's two means remember

# A label's history
MEMORY = 1000.0  # examples that the shared weights, the running F1 and the usual set size remember
RECENT = 100.0  # examples over which a label's recent count fades
PRIOR_EXAMPLES = 10  # added to the examples, so that the first labels do not look universal
FREQUENCY_SCALE = 0.3  # brings the logarithm of a label's share to the size of the other inputs
LATELY_PRIOR = 0.3  # added to the recent count and to the expected one, so that their ratio is steady
JUST_SEEN_DAMPING = 6  # having just been seen says less of a common label
YOUTH_BOOST = 8.0  # lifts a label that came late and keeps coming, while its score is still weak
YOUTH_GAP = 200.0  # examples between its appearances at which that lift is halved

# Names
STEM_SHARE, PLURAL_SHARE = 0.8, 0.7  # of a word's weight: what its stem is worth, and its singular or plural
DESCRIPTION_WEIGHT = 0.6  # of a word in a description, beside a whole name
DESCRIPTION_WORDS = 6  # the words of a longer description are each worth less
MOST_SHARING = 32  # labels that one word may point to
PRIOR_TRUST, PRIOR_MENTIONS = 0.35, 2.0  # how often a label applies where it is named, and what that guess is worth
MOST_MENTIONS = 1000.0  # so that trust can still change
USUAL_CHOICES = 50  # labels; among more, a new one is less likely

# Embeddings. The scales bring each input to the size of the others.
ESTIMATE_FLOOR = 0.03  # added before the logarithm
ESTIMATE_SCALE, LIKENESS_SCALE = 4.0, 5.0
NAME_SHARPNESS, NAME_SHARE_SCALE = 15.0, 0.3  # for the softmax of the candidates' likeness to their names
MOST_UNFAIR = 12  # a label's count, up to which rows that are no fair sample of the labels still add to it

# The cut
LOWEST_CUT, HIGHEST_CUT = 0.12, 0.45  # probabilities
USUAL_F1_CUT = -1.2  # log odds at a margin of zero, until the calibrator has learned better
RARITY_BONUS = 1.3  # log odds; for F1, a rare label is worth a little more risk
RARITY_EXAMPLES = 700  # after this many, half of that bonus is given
FIRST_BONUS = 0.6  # log odds, before any example

# Learning
RIDGE = 3.0
FOREGONE = 0.01  # a smaller residual is not worth an update
LEAST_CURVATURE, CURVATURE_PER_RESIDUAL = 0.01, 0.2  # floors, so that a surprise does not overshoot
PAIR_STEP = 0.25  # AdaGrad's, for the table of label pairs
MOST_PAIR_EVIDENCE = 1000.0  # so that those steps never die out
