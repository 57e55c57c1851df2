"""Example and calibration texts for hub models. The people, firms and events are fictional."""

SENTENCES = (
    "The black cat sleeps in the kitchen.",
    "I have not yet read the book that you gave me.",
    "Last spring, Marta Kowalczyk sold 340 bicycles in Rotterdam.",
)

ARTICLE = (
    "The town of Eastwick reopened its public library on Saturday, eighteen months after a flood "
    "destroyed the ground floor and more than 12,000 books. About 600 people queued in the rain to "
    "see the new building, which cost 2.4 million pounds. Most of the money came from insurance, "
    "and the rest was raised by local schools and shops. The head librarian, Nadia Okafor, said "
    "that volunteers had dried and repaired nearly 3,000 volumes by hand. The shelves now stand on "
    "the first floor, and the ground floor holds a cafe and a hall that can be cleared in an hour. "
    "The council expects to finish a new flood wall along the river by next autumn."
)

# Full of names and numbers, which a model copies whether it translates or summarises.
CALIBRATION_SENTENCES = (
    "On Monday, Ingrid Halvorsen told Radio Tromso that Nordvik had ordered 46 "
    "ferries from Gdansk.",
    "Kwame Boateng scored twice as Wexford beat Drumlin 31 to 18 in front of 7,250 "
    "fans at Oakley Park.",
    "Shares in Zentek fell 12 percent in Osaka after its founder, Hiro Matsuda, left for Quillon.",
    "The bridge between Porto Velho and Maracal, designed by Lucia Ferreira in 1974, "
    "is 860 metres long.",
    "According to Dmitri Sokolov of Brandeis, only 15 of the 93 samples from Lake "
    "Turkana were usable.",
    "Flight 508 from Denver to Reykjavik landed in Halifax, said Priya Raman, who "
    "speaks for Borealis.",
)

_STORY = (
    "Eastwick reopened its library on Saturday, eighteen months after a flood destroyed the ground "
    "floor. About 600 people queued in the rain to see the new building."
)
# For a decoder-only model: to continue, to translate and to summarize.
CONTINUATION_PROMPTS = (
    "Yesterday Marta Kowalczyk sold a bicycle. Today Marta",
    "English: Good morning. French: Bonjour. English: Thank you. French:",
    f"{_STORY} In short,",
)
CHAT_PROMPTS = (
    "What is the capital of France?",
    "Continue this story in one sentence: Marta opened the door and",
    "Translate into Spanish: The cat is black.",
    f"Summarize in one sentence: {_STORY}",
)
