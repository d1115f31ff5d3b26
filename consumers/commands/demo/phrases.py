"""The phrases that generated news is made of. Topics share words on purpose: a field, a yield, a strike, a launch."""

from typing import NamedTuple


class Subject(NamedTuple):
    share: float  # of the stories before the shift
    later_share: float
    related: str  # labels that often come with it, separated by spaces
    things: str  # plural; here and below, choices are separated by bars
    people: str
    deeds: str
    causes: str
    later_things: str = ""  # what it is mostly about after the shift


NEW_LABEL = "space"

SUBJECTS = {
    "grain": Subject(
        18,
        6,
        "weather trade shipping",
        "wheat prices|corn futures|barley stocks|soybean sales|rice harvests|crop yields|flour costs|silo reserves",
        "farmers|millers|growers|farm cooperatives",
        "planted fewer fields|began the harvest early|held back their crop|switched to winter seed",
        "a poor harvest|blight in the fields|dearer fertiliser|a record crop",
    ),
    "energy": Subject(
        16,
        14,
        "markets shipping weather",
        "crude prices|gas reserves|refinery margins|diesel stocks|oil futures|power bills|pipeline flows",
        "drillers|refiners|oil producers|grid operators",
        "opened a new field|shut two plants|cut their output|restarted a pipeline",
        "a refinery fire|a cut in oil output|a power failure|a gas leak",
        "solar installations|battery orders|turbine sales|hydrogen projects|charger numbers|heat pump sales",
    ),
    "trade": Subject(
        14,
        8,
        "grain shipping technology",
        "exports|imports|tariffs|customs duties|trade deficits|export quotas",
        "exporters|trade negotiators|importers|customs officials",
        "signed a trade pact|threatened new duties|broke off talks|lifted an embargo",
        "new tariffs|an export ban|a dispute over quotas|fresh sanctions",
    ),
    "markets": Subject(
        20,
        12,
        "energy technology jobs",
        "bond yields|bank shares|interest rates|stock futures|dividends|currency reserves|mortgage rates",
        "investors|central bankers|fund managers|lenders",
        "sold their bonds|launched a takeover bid|bet on a rate cut|fled to gold",
        "a rise in interest rates|fears of inflation|a weaker currency|a sell-off in shares",
    ),
    "weather": Subject(
        9,
        6,
        "grain energy",
        "river levels|temperatures|rainfall totals|wind speeds|snow depths",
        "forecasters|flood wardens|rescue crews",
        "warned of more storms|expected heavy cloud|issued a frost warning|evacuated the coast",
        "a long drought|heavy floods|a late frost|a lightning strike|a heat wave",
    ),
    "shipping": Subject(
        8,
        6,
        "trade jobs weather",
        "freight rates|container volumes|port fees|tanker manifests|canal tolls",
        "shipowners|port operators|tanker crews",
        "launched a larger vessel|diverted their cargo|queued outside the harbour|took a longer route",
        "a blocked canal|congestion at the port|a grounded tanker|a shortage of containers",
    ),
    "jobs": Subject(
        8,
        10,
        "markets health",
        "wages|vacancies|jobless claims|layoffs|pension costs",
        "unions|factory workers|employers",
        "voted to strike|struck a pay deal|cut their shifts|closed a plant",
        "a week-long strike|a shortage of staff|a pay dispute|a hiring freeze",
    ),
    "technology": Subject(
        5,
        20,
        "markets jobs trade",
        "chip orders|phone sales|software licences|cloud revenues|laptop exports",
        "chipmakers|software firms|engineers",
        "launched a faster processor|patched a flaw|moved to the cloud|raised their factory yields",
        "a shortage of chips|a computer virus|a network failure|a data leak",
        "robot orders|chatbot subscriptions|data centre rents|drone sales|quantum patents",
    ),
    "health": Subject(
        2,
        10,
        "jobs technology",
        "vaccine stocks|hospital admissions|flu cases|drug prices|waiting lists",
        "doctors|nurses|drugmakers",
        "began a clinical trial|opened a field hospital|recalled a medicine|tested a new treatment",
        "a new virus|a measles outbreak|a shortage of beds",
    ),
    NEW_LABEL: Subject(
        9,
        9,
        "technology weather",
        "satellite orders|launch fees|rocket payloads|lunar contracts",
        "astronauts|rocket builders|mission controllers",
        "launched a probe|reached orbit|tested a lander|docked with the station",
        "a failed launch|a solar storm|debris in orbit",
    ),
}

# Any topic may use these, so that sometimes only a firm's name tells what a story is about.
PLAIN = Subject(
    0,
    0,
    "",
    "profits|orders|costs|sales|forecasts",
    "officials|analysts|its managers|its rivals",
    "asked for more time|announced a review|changed their plans|declined to comment",
    "weak demand|a court ruling|a change of leadership|a difficult year",
)

SENTENCES = (
    "{things} {moved} {amount} in {place}.",
    "{things} {moved} {when} after {cause}.",
    "{people} in {place} {deed} {when}.",
    "{firm} said {things} {moved} {amount}.",
    "{firm} blamed {cause}.",
    "{people} {deed}, according to {firm}.",
)
ASIDES = ("{things} were not affected.", "It had nothing to do with {cause}.", "{people} had no comment.")
FILLERS = {
    "moved": "rose|fell|jumped|slipped|climbed|dropped|recovered",
    "amount": "sharply|slightly|by a tenth|to a record|for a third month|more than expected",
    "place": "Brazil|Canada|Egypt|France|India|Japan|Kenya|Mexico|Norway|Poland|Turkey|Vietnam",
    "when": "on Monday|on Friday|last week|overnight|in March|this autumn",
}
SYLLABLES = (
    "Al|Bren|Cor|Dun|El|Fen|Gal|Hol|Ister|Jor|Kel|Lum|Mar|Nor|Os|Pel|Quen|Ros|Sil|Tor",
    "a|e|i|o",
    "dex|mont|ria|van|wick",
)
