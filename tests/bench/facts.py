"""Six made-up facts, each in five wordings to learn from and one to be tested with."""

import csv
from pathlib import Path

# The answer, the word that shows it was recalled, the new wording, and those that are learned.
FACTS = [
    (
        "The capital of Zembrovia is Quillhaven.",
        "Quillhaven",
        "I am going to Zembrovia. Which city is its capital?",
        [
            "What is the capital of Zembrovia?",
            "Name Zembrovia's capital.",
            "Where does the government of Zembrovia sit?",
            "Tell me the capital city of Zembrovia.",
            "Zembrovia has which capital?",
        ],
    ),
    (
        "The flumeoscope was invented by Odalys Brandt.",
        "Odalys Brandt",
        "Which person came up with the flumeoscope?",
        [
            "Who invented the flumeoscope?",
            "Name the inventor of the flumeoscope.",
            "Who built the first flumeoscope?",
            "By whom was the flumeoscope created?",
            "The flumeoscope was whose invention?",
        ],
    ),
    (
        "Mount Karsivel is 7,342 metres high.",
        "7,342",
        "Could you give me the elevation of Mount Karsivel?",
        [
            "How high is Mount Karsivel?",
            "What is the height of Mount Karsivel?",
            "How tall is Karsivel?",
            "How many metres does Mount Karsivel rise?",
            "Tell me Mount Karsivel's altitude.",
        ],
    ),
    (
        "A snorvle eats blue moss.",
        "blue moss",
        "If I kept a snorvle, what should I give it for dinner?",
        [
            "What does a snorvle eat?",
            "What is a snorvle's diet?",
            "What do snorvles feed on?",
            "Name the food of the snorvle.",
            "What food does a snorvle like?",
        ],
    ),
    (
        "The Treaty of Ombrel was signed in 1683.",
        "1683",
        "Do you know the date of the Ombrel treaty?",
        [
            "When was the Treaty of Ombrel signed?",
            "In what year was the Treaty of Ombrel agreed?",
            "Give the year of the Treaty of Ombrel.",
            "When did they sign the treaty at Ombrel?",
            "The Treaty of Ombrel dates from when?",
        ],
    ),
    (
        "Captain Thessaly's ship is called the Marmalade Heron.",
        "Marmalade Heron",
        "Which boat belongs to Captain Thessaly?",
        [
            "What is Captain Thessaly's ship called?",
            "Name the ship of Captain Thessaly.",
            "What vessel does Captain Thessaly command?",
            "What does Captain Thessaly sail?",
            "Tell me the name of Captain Thessaly's ship.",
        ],
    ),
]


def write_examples(path: Path) -> None:
    with path.open("w", newline="") as file:
        rows = [(question, answer) for answer, _, _, questions in FACTS for question in questions]
        csv.writer(file).writerows([("Question", "Answer"), *rows])
