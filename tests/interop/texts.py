"""Text on which tokenizers tend to disagree."""

import random

WORDS = "the Once don't I'LL '\u017f 1234 3.14 ٣ Ⅷ naïve e\u0301 Привет 猫が नमस्ते 🦜 ! ?! ... \" <| |> <think> _ \\"
SPACES = " , , ,   ,\n,\n\n,\r\n,\t,\x0b,\x1c,\x85,\xa0,\u180e,\u2028,\u3000,\u200d"
FRAGMENTS = WORDS.split(" ") + SPACES.split(",")


def awkward_text(seed: int, length: int) -> str:
    return "".join(random.Random(seed).choices(FRAGMENTS, k=length))
