import json
import pickle
import random
import re

import numpy as np
import pytest

from crfcore.text import KINDS, Tokenizer

# The definition of the words of version-1 models.
LETTER = (
    r"[^\s!-/:-@\[-^`{-~¡-©«-±´¶-¸»¿×÷،؛؟।॥\u2010-\u2027\u2030-\u205e\u20a0-\u20cf\u2190-\u2bff"
    r"\u3001-\u3004\u3008-\u301f！-／：-＠［-｀｛-･\U0001f000-\U0001faff]"
)
CLITIC = rf"(?i:n['’]t|['’](?:s|m|d|re|ve|ll))(?!{LETTER})"
PLAIN_WORD = re.compile(
    rf"""
    (?:https?://|www\.)[^\s<>"]*[\w/]
  | \w[\w.+-]{{0,63}}@\w+(?:[.-]\w+)+
  | (?:[A-Za-z]\.){{2,}} | (?:Mrs?|Ms|Dr|Prof|St|Jr|Inc|Corp|Co|Ltd)\.(?=\s+\S)
  | \d+(?:[.,:/]\d+)+
  | {CLITIC}
  | [@\#]?{LETTER}(?:(?!{CLITIC})['’&-]?{LETTER})*+
  | \.{{2,}} | -{{2,}} | ``|'' | \S[\ufe0f\U0001f3fb-\U0001f3ff]?
    """,
    re.VERBOSE,
)
PIECES = [
    *"     ....--''’’,:/@@#&+_`\"<>()!?。，！\n\t\xa0\u3000\u200b\u200d\ufe0f\u0301👍🏽🇩🇪",
    *"aAsSſtTnNdm12３٣²é北京ªº«§",
    *["www.", "http://", "https://", "Mr.", "Mrs", "Co.", "n't", "'RE", "ll", "x" * 31, "com", "U.S"],
]


def random_text(rng):
    return "".join(rng.choices(PIECES, k=rng.randint(0, 14)))


def learned(*lines, kind=None):
    return Tokenizer.learn([line.split() for line in lines], kind)


def sequences(tokenizer, text):
    return [" ".join(tokens) for tokens in tokenizer.split([text]).sequences()]


def test_plain_tokens_are_those_of_version_1():
    rng = random.Random(0)
    words, characters, whitespace = map(Tokenizer.plain, ["words", "characters", "whitespace"])
    for _ in range(20_000):
        text = random_text(rng)
        assert words.tokens(text) == PLAIN_WORD.findall(text)
        assert characters.tokens(text) == list(text)
        assert whitespace.tokens(text) == text.split()
    text = "".join(
        f"a{chr(code)}b " for code in [*range(0x3100), *range(0xFE00, 0x10000), *range(0x1EFF0, 0x1FB10)]
    )
    assert words.tokens(text) == PLAIN_WORD.findall(text)
    assert sequences(characters, " 北 京。上海 \r\n\n市") == ["北   京 。 上 海", "市"]


def test_attached_punctuation_stays_attached():
    tokenizer = learned(
        "Lind, A. Counting sheep. Sleep Letters, 2001.", "Moss, B. Folding maps. Review, 1998."
    )
    text = "Ode, C. Quiet engines. Motor Notes (2nd ed.), 2010."
    assert tokenizer.kind == "whitespace"
    assert sequences(tokenizer, text) == [text]


def test_tokens_of_training_are_kept_whole():
    tokenizer = learned("John F. Kennedy spoke", "EE.UU. won", "I like C++", "Yahoo! sold it")
    text = "John F. Kennedy, of EE.UU., and George W. Bush (Yahoo!) use C++."
    assert sequences(tokenizer, text) == [
        "John F. Kennedy , of EE.UU. , and George W. Bush ( Yahoo! ) use C++ ."
    ]


@pytest.mark.parametrize(
    ("training", "text", "expected"),
    [
        ("a well-known one , it 's so", "Bob's far-off, isn't it", "Bob 's far-off , is n't it"),
        ("a well - known , long - lost one", "far-off", "far - off"),
        ("e-mail e-book a - b c - d f - g h - i j - k", "e-card far-off", "e-card far - off"),
        ("it's Ann's , and don't", "Bob's, isn't", "Bob's , isn't"),
        ("Crohn ' s and Down ' s , 0 . 5 mg", "Bell's 2.75", "Bell ' s 2 . 75"),
        ("l' eau d' ici , qu' il a", "l’homme qu'elle d'Anne", "l’ homme qu' elle d' Anne"),
        ("$5 or 10% , $7 or 20% , wow !!! ok !!", "$30, 4%!!!!", "$30 , 4% !!!!"),
        ("$ 5 or 10 % , @ home , # 1", "$30, 4% @work #2", "$ 30 , 4 % @ work # 2"),
        ("in the U.S. , not the U.K .", "U.S.A. or U.S.", "U.S.A. or U.S ."),
        ("at 5 pm , 6 pm , 7 pm , on 1st", "9pm 22nd", "9 pm 22nd"),
        ("in 10 000 homes", "ＩＢＭ，\ufeffx.org 👨‍👩‍👧🇩🇪🇫🇷", "ＩＢＭ ， x . org 👨‍👩‍👧 🇩🇪 🇫🇷"),
        ("вот он , नमस्ते दुनिया ।", "«кто-то» हिन्दी।", "« кто-то » हिन्दी ।"),
        ("张三 在 北京 大学 工作 。", "张三在北京，IBM工作", "张三 在 北京 ， IBM 工作"),
        ("张三 在 北京 大学 工作 。", "李四 在 上海 工作", "李四 在 上海 工作"),
    ],
)
def test_the_rules_follow_the_training_tokens(training, text, expected):
    assert sequences(learned(training), text) == [expected]


def test_character_corpora_decide_on_spaces_and_numbers():
    filler = list("今天天气很好") * 20
    text = " 在2024年 New York涨3.5倍"
    assert Tokenizer.learn([filler]).tokens(text) == list(text.replace(" ", ""))
    assert Tokenizer.learn([[*filler, " "]]).split([text]).tokens() == list(text.strip())
    whole = Tokenizer.learn([[*filler, "1998", "年", "2.5", "倍", "IBM"]])
    assert whole.kind == "characters"
    assert sequences(whole, text) == ["在 2024 年 New York 涨 3.5 倍"]


def test_a_sentence_ends_a_sequence_only_where_training_sequences_ended_so():
    text = 'He said "Go." Dr. Li left, e.g. at 3.5 p.m. today!! Why? see x.org. ok'
    assert sequences(learned("It is .", "Is it ? !"), text) == [
        'He said " Go . "',
        "Dr. Li left , e.g. at 3.5 p.m. today ! !",
        "Why ? see x . org . ok",
    ]
    assert len(sequences(learned("It is . So it is ."), text)) == 1
    assert len(sequences(learned("It is"), text)) == 1
    by_spaces = learned("Well, it rains.", "Yes, Prof. Li agrees.")
    assert sequences(by_spaces, "Ask Prof. J. Wu now. He knows.") == ["Ask Prof. J. Wu now.", "He knows."]
    found = Tokenizer.learn(["你好。", "是吗？"]).split(["“走！”他看《好！妈》。涨3.5倍？对\u2028再见"])
    assert ["".join(s) for s in found.sequences()] == [
        "“走！”",
        "他看《好！妈》。",
        "涨3.5倍？",
        "对",
        "再见",
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_the_kind_can_be_given(kind):
    expected = {"characters": "a b , c", "words": "ab , c", "whitespace": "ab, c"}[kind]
    for training in ("x y z", "one , two", "one, two,"):
        assert sequences(learned(training, kind=kind), "ab, c") == [expected]
    with pytest.raises(ValueError, match="tokens must be one of"):
        learned("a", kind="bytes")


def test_any_training_tokens_give_a_tokenizer_that_loses_no_text():
    rng = random.Random(1)
    for _ in range(150):
        sizes = rng.choice([[1], [0, 1, 2, 3], [1] * 40 + [2]])
        training = [
            [
                "".join(rng.choices(PIECES[:-12] if sizes[0] else PIECES, k=rng.choice(sizes)))
                for _ in range(n)
            ]
            for n in rng.choices(range(30), k=rng.randint(0, 8))
        ]
        tokenizer = Tokenizer.learn(training, rng.choice([None, None, *KINDS]))
        assert Tokenizer.from_state(json.loads(json.dumps(tokenizer.state()))) == tokenizer
        assert pickle.loads(pickle.dumps(tokenizer)) == tokenizer
        texts = [random_text(rng) for _ in range(30)]
        found = tokenizer.split(texts)
        assert (found.starts < found.ends).all() and (found.ends[:-1] <= found.starts[1:]).all()
        assert (np.diff(found.offsets) > 0).all() and found.offsets[-1] == len(found.starts)
        assert re.sub(r"[\s\u200b]", "", "".join(found.tokens())) == re.sub(r"[\s\u200b]", "", "".join(texts))
        for first, last in zip(found.offsets, found.offsets[1:], strict=False):
            assert "\n" not in found.text[found.starts[first] : found.ends[last - 1]]
        assert found.sequences() == [s for text in texts for s in tokenizer.split([text]).sequences()]


def test_what_is_not_text_is_refused_with_its_place():
    with pytest.raises(ValueError, match="text 1 holds a NUL character at offset 2"):
        Tokenizer.plain("words").split(["ok", "ab\0"])
    with pytest.raises(ValueError, match="text 0 holds a lone surrogate at offset 0"):
        Tokenizer.plain("characters").split(["\udc80"])


@pytest.mark.parametrize(
    "damage",
    [
        {"kind": "bytes"},
        {"switches": ["fast"]},
        {"signs": {"ab": []}},
        {"signs": {".": ["flies"]}},
        {"signs": []},
        {"whole": {"a.": 7}},
        {"whole": {"": 0}},
        {"clitics": [3]},
        {"more": 1},
    ],
)
def test_a_damaged_state_is_refused(damage):
    with pytest.raises(ValueError, match=r"token|entry"):
        Tokenizer.from_state(Tokenizer.plain("words").state() | damage)
