"""Small random training data with every kind of value that CRFsuite takes."""

import random

LABELS = ["sun", "rain", "雪"]


def sequences(n=30, seed=0):
    rng = random.Random(seed)
    y = [rng.choices(LABELS, k=rng.randint(1, 7)) for _ in range(n)]

    def item(label):
        seen = label if rng.random() < 0.8 else rng.choice(LABELS)
        return {
            "sky": seen,
            "wind": rng.random() * (1 + LABELS.index(label)),
            "wet": seen == "rain",
            "near": {
                "town": f"город{rng.randrange(40)}" * rng.randint(1, 3),
                "tags": ["a", rng.choice("abc")],
            },
        }

    return [[item(label) for label in labels] for labels in y], y


X, Y = sequences()
X_TEST, Y_TEST = sequences(seed=1)


def train(module, path, algorithm=None, params=None, data=(X, Y)):
    """Train with python-crfsuite or its stand-in."""
    trainer = module.Trainer(algorithm, params, verbose=False)
    for xseq, yseq in zip(*data, strict=True):
        trainer.append(xseq, yseq)
    trainer.train(str(path))
    return trainer
