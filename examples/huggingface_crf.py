"""A CRF over a Hugging Face token classifier.

    python examples/huggingface_crf.py bert-base-chinese examples/ner.train.conll examples/ner.test.conll

A word's first sub-word carries its label. Later sub-words, special tokens and padding carry -100, and the
mask leaves them out, so the CRF sees one position for each word.
"""

import argparse
import random

import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

from crfcore.io import read_conll
from crfcore.metrics import entity_report
from crfcore.nn import CRF
from crfcore.schemes import detect

IGNORE = -100


class Tagger(torch.nn.Module):
    def __init__(self, name, labels, scheme):
        super().__init__()
        self.labels = labels
        self.tokenizer = AutoTokenizer.from_pretrained(name, add_prefix_space=True)
        self.classifier = AutoModelForTokenClassification.from_pretrained(name, num_labels=len(labels))
        self.crf = CRF(len(labels), batch_first=True, labels=labels if scheme else None, scheme=scheme)

    def score(self, sentences):
        """The emissions, and the mask of each word's first sub-word."""
        # The tokenizer would drop a word such as U+3000, and the labels after it would shift.
        words = [
            [w if self.tokenizer.tokenize(w) else self.tokenizer.unk_token for w in s] for s in sentences
        ]
        batch = self.tokenizer(words, is_split_into_words=True, padding=True, return_tensors="pt")
        mask = torch.zeros_like(batch["input_ids"], dtype=torch.bool)
        for row, sentence in enumerate(words):
            mask[row, [batch.word_to_tokens(row, word).start for word in range(len(sentence))]] = True
        return self.classifier(**batch.to(self.classifier.device)).logits, mask

    def loss(self, sentences, labels):
        emissions, mask = self.score(sentences)
        tags = torch.full(mask.shape, IGNORE)
        tags[mask] = torch.tensor([self.labels.index(label) for row in labels for label in row])
        return -self.crf(emissions, tags, mask=tags != IGNORE, reduction="mean")

    @torch.no_grad()
    def predict(self, sentences):
        return [[self.labels[tag] for tag in path] for path in self.crf.decode(*self.score(sentences))]


def batches(items, size=16):
    return [items[start : start + size] for start in range(0, len(items), size)]


def train(name, X, y, epochs=3, learning_rate=5e-5):
    tagger = Tagger(name, sorted({label for row in y for label in row}), detect(y)).train()
    # The transitions start from nothing, so they need larger steps than the pretrained weights.
    groups = [{"params": tagger.classifier.parameters()}, {"params": tagger.crf.parameters(), "lr": 1e-2}]
    optimizer = torch.optim.AdamW(groups, learning_rate)
    for _ in range(epochs):
        for batch in batches(random.sample(list(zip(X, y, strict=True)), len(X))):
            optimizer.zero_grad()
            tagger.loss(*zip(*batch, strict=True)).backward()
            optimizer.step()
    return tagger.eval()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", help="the name or folder of a pretrained model")
    parser.add_argument("train", help="a CoNLL file")
    parser.add_argument("test", help="a CoNLL file")
    args = parser.parse_args()
    tagger = train(args.model, *read_conll(args.train))
    X_test, y_test = read_conll(args.test)
    print(entity_report(y_test, [path for batch in batches(X_test) for path in tagger.predict(batch)]))
