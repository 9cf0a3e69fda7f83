"""The paper's learner: word vectors from gensim, read by an LSTM in PyTorch."""

import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from gensim.models import FastText, Word2Vec
from gensim.models.fasttext import ft_ngram_hashes
from torch import nn

from floodward.kernel import Array
from floodward.xss.model import LONGEST_NGRAM, SHORTEST_NGRAM, Weights, XssModel
from floodward.xss.tokens import Tokens

_DENSE_UNITS = 32
_DROPOUT = 0.2
_BATCHES_SORTED_TOGETHER = 50


class Settings(NamedTuple):
    """The defaults are the paper's best."""

    dimensions: int = 150
    embedding_epochs: int = 100
    units: int = 128
    epochs: int = 7
    batch: int = 64
    rate: float = 0.001
    # Without buckets for n-grams, the vectors are Word2Vec's.
    buckets: int = 16_384
    rarest_word: int = 5
    # Whether the labels go on to train the vectors, at a rate that rises and falls.
    fine_tune: bool = False


def fit_vectors(sentences: Sequence[Tokens], settings: Settings, seed: int) -> Any:
    """CBOW vectors. One worker and a fixed hash make them repeatable."""
    shared = {
        "vector_size": settings.dimensions,
        "epochs": settings.embedding_epochs,
        "min_count": settings.rarest_word,
        "alpha": 0.05,
        "workers": 1,
        "seed": seed,
        "hashfxn": lambda word: zlib.crc32(word.encode()),
    }
    if not settings.buckets:
        return Word2Vec(sentences, **shared).wv
    return FastText(
        sentences, bucket=settings.buckets, min_n=SHORTEST_NGRAM, max_n=LONGEST_NGRAM, **shared
    ).wv


class Lstm(nn.Module):  # type: ignore[misc]
    def __init__(self, dimensions: int, units: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(dimensions, units)
        self.dropout = nn.Dropout(_DROPOUT)
        self.dense = nn.Linear(units, _DENSE_UNITS)
        self.output = nn.Linear(_DENSE_UNITS, 1)

    def forward(self, vectors: Any, lengths: Any) -> Any:
        """Logits, from vectors by step and then by sentence. Each unit's peak over the steps counts."""
        states, _ = self.lstm(vectors)
        is_padding = torch.arange(len(states))[:, None] >= lengths
        peaks = (states - 2.0 * is_padding[:, :, None]).max(0).values
        return self.output(self.dense(self.dropout(peaks)).relu())[:, 0]


class _Embedding(nn.Module):  # type: ignore[misc]
    """gensim's vectors for a fixed list of words, in a form that gradients can reach."""

    def __init__(self, vectors: Any, words: Sequence[str], buckets: int) -> None:
        super().__init__()
        known = vectors.key_to_index
        table = np.vstack([vectors.vectors_vocab, vectors.vectors_ngrams]) if buckets else vectors.vectors
        self.table = nn.Parameter(torch.tensor(table))
        self._rows = []
        for word in words:
            hashes = ft_ngram_hashes(word, SHORTEST_NGRAM, LONGEST_NGRAM, buckets) if buckets else []
            own = [known[word]] if word in known else []
            self._rows.append(np.array(own + [len(known) + each for each in hashes], np.int64))

    def forward(self, words: Array) -> Any:
        distinct, places = np.unique(words, return_inverse=True)
        rows = [self._rows[word] for word in distinct]
        starts = np.cumsum([0, *map(len, rows[:-1])])
        means = nn.functional.embedding_bag(
            torch.tensor(np.concatenate(rows)), self.table, torch.tensor(starts)
        )
        return nn.functional.embedding(torch.tensor(places.reshape(words.shape)), means)


def _batches(lengths: Array, size: int, random: np.random.Generator) -> Iterator[Array]:
    """Random batches of like lengths, since a batch costs as much as its longest sentence."""
    order, pool = random.permutation(len(lengths)), size * _BATCHES_SORTED_TOGETHER
    pools = [order[start : start + pool] for start in range(0, len(order), pool)]
    order = np.concatenate([each[np.argsort(lengths[each], kind="stable")] for each in pools])
    for start in random.permutation(np.arange(0, len(order), size)):
        yield order[start : start + size]


class Classifier(NamedTuple):
    vectors: Any
    network: Lstm

    def scores(self, sentences: Sequence[Tokens]) -> Array:
        """By gensim and PyTorch alone. Word2Vec has nothing for an unseen word, which gets zeros."""
        words = {word: place for place, word in enumerate({word for each in sentences for word in each})}
        table = torch.zeros(len(words), self.vectors.vector_size)
        for word, place in words.items():
            if word in self.vectors:
                table[place] = torch.tensor(self.vectors[word])
        numbered = [torch.tensor([words[word] for word in each]) for each in sentences]
        lengths, scores = np.array([len(each) for each in sentences]), np.zeros(len(sentences))
        with torch.no_grad():
            for batch in _batches(lengths, 128, np.random.default_rng(0)):
                padded = nn.utils.rnn.pad_sequence([numbered[each] for each in batch])
                scores[batch] = self.network(table[padded], torch.tensor(lengths[batch])).sigmoid().numpy()
        return scores

    def model(self, threshold: float) -> XssModel:
        learnt = {name: value.numpy() for name, value in self.network.state_dict().items()}
        weights = Weights(
            word_vectors=self.vectors.vectors,
            ngram_vectors=self.vectors.vectors_ngrams,
            input_gates=learnt["lstm.weight_ih_l0"].T,
            recurrent_gates=learnt["lstm.weight_hh_l0"].T,
            gate_bias=learnt["lstm.bias_ih_l0"] + learnt["lstm.bias_hh_l0"],
            dense=learnt["dense.weight"].T,
            dense_bias=learnt["dense.bias"],
            output=learnt["output.weight"][0],
            output_bias=learnt["output.bias"],
        )
        contiguous = Weights(*(np.ascontiguousarray(each, np.float32) for each in weights))
        return XssModel(tuple(self.vectors.index_to_key), contiguous, threshold)


def fit(
    vectors: Any, sentences: Sequence[Tokens], labels: Array, settings: Settings, seed: int
) -> Classifier:
    """Train an LSTM on sentences, none of them empty. Fine-tuning changes `vectors`."""
    torch.manual_seed(seed)
    # The matrices are too small to gain from threads, and one thread gives the same model every time.
    torch.set_num_threads(1)
    # Gradients that fade along a sentence become subnormal numbers, on which processors crawl.
    torch.set_flush_denormal(True)
    random = np.random.default_rng(seed)
    words: dict[str, int] = {}
    numbered = [
        np.array([words.setdefault(word, len(words)) for word in each], np.int32) for each in sentences
    ]
    lengths, wanted = np.array([len(each) for each in sentences]), torch.tensor(labels, dtype=torch.float32)
    embedding = _Embedding(vectors, list(words), settings.buckets).requires_grad_(settings.fine_tune)
    network = Lstm(settings.dimensions, settings.units)
    optimiser = torch.optim.Adam([*network.parameters(), embedding.table], settings.rate, fused=True)
    batches = [each for _ in range(settings.epochs) for each in _batches(lengths, settings.batch, random)]
    for step, batch in enumerate(batches):
        if settings.fine_tune:
            progress = (step + 0.5) / len(batches)
            optimiser.param_groups[0]["lr"] = settings.rate * min(20 * progress, 1 - progress)
        padded = np.zeros((lengths[batch].max(), len(batch)), np.int32)
        for column, each in enumerate(batch):
            padded[: lengths[each], column] = numbered[each]
        logits = network(embedding(padded), torch.tensor(lengths[batch]))
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(logits, wanted[batch]).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
    torch.set_flush_denormal(False)
    if settings.fine_tune:
        vectors.vectors_vocab, vectors.vectors_ngrams = np.split(
            embedding.table.detach().numpy(), [len(vectors)]
        )
        vectors.adjust_vectors()
    return Classifier(vectors, network.eval())
