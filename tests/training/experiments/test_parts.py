"""The heads, gates, filters and measurements that the rows are made of."""

import copy
import dataclasses

import numpy as np
import pytest
import torch
import transformers

from model_store.tokens import CONTEXT, PADDING, SELECTABLE, GateInput
from training.corpus import encoded_corpus
from training.data.mind import read_split
from training.experiments import gates, tables
from training.experiments.backbones import synthesise
from training.experiments.baselines import HEADS
from training.experiments.filters import restricted
from training.experiments.keywords import agreement, muting_effects, other_readers
from training.experiments.measures import bm25, recalls
from training.stages.skip_path import fill_with_means


@pytest.fixture(scope="module")
def corpus(bundle, split):
    return encoded_corpus(bundle, read_split(split))


def rows_of(tokens, roles):
    return GateInput(np.array(tokens), np.array(roles, np.uint8), np.zeros(len(tokens), np.int32))


@pytest.mark.parametrize("name", HEADS)
def test_padding_reaches_no_head(name):
    torch.manual_seed(0)
    head, history, candidates = HEADS[name][0](8), torch.randn(1, 5, 8), torch.randn(1, 4, 8)
    mask = torch.arange(5)[None] < 3
    alone = head(history[:, :3], mask[:, :3], candidates)
    assert torch.allclose(head(history, mask, candidates), alone, atol=1e-5)
    assert not torch.allclose(head(history, mask | True, candidates), alone, atol=1e-5)


@pytest.mark.parametrize("kind", [gates.Trans, gates.Attn, gates.Global])
def test_batch_mates_do_not_move_a_gates_importance(corpus, kind):
    reader = copy.deepcopy(corpus.model.gateformer)
    reader.gate = kind(corpus.model.config)
    alone, both = (corpus.history_batch([np.arange(3), np.arange(9)][:n]) for n in (1, 2))
    real = alone.roles[0] != PADDING
    ours = reader.select(both).importance[0, :3, : real.shape[1]]
    assert torch.allclose(ours[real], reader.select(alone).importance[0][real], atol=1e-5)


def test_the_synthesizer_ignores_padding(backbone):
    network, tokens = transformers.AutoModel.from_pretrained(backbone), torch.randint(5, 99, (1, 9))
    synthesise(network)
    padded = network(tokens, torch.arange(9)[None] < 4).last_hidden_state[:, :4]
    assert torch.allclose(padded, network(tokens[:, :4]).last_hidden_state, atol=1e-5)


def test_a_filter_leaves_only_its_best_selectable_tokens():
    rows = rows_of([[5, 6, 7, 8, 9, 0]], [[2, 1, 2, 2, 2, 0]])
    kept = restricted(rows, np.array([[1, 9, 1, 1, 2, 9]]), 2)
    assert kept.roles.tolist() == [[SELECTABLE, CONTEXT, CONTEXT, CONTEXT, SELECTABLE, PADDING]]


def test_bm25_follows_its_formula():
    weights = bm25(rows_of([[5, 5, 6], [6, 0, 0]], [[2, 1, 2], [2, 0, 0]]))
    assert weights[0, 0] == pytest.approx(np.log(2) * 2 * 2.2 / (2 + 1.2 * (0.25 + 0.75 * 1.5)))
    assert weights[1, 0] == pytest.approx(np.log(1.2) * 2.2 / (1 + 1.2 * (0.25 + 0.75 * 0.5)))
    assert weights[0, 1] == weights[1, 1] == 0


def test_recall_finds_a_click_by_its_own_vector_or_words_and_never_by_a_tie(corpus):
    impressions, data = np.arange(60), corpus.data
    clicks = np.array([data.slates[n][data.labels[n]][0] for n in impressions])
    words = [
        (torch.tensor(row).long(), torch.ones(len(row))) for row in corpus.gate_input.tokens[clicks]
    ]
    perfect = recalls(corpus, impressions, corpus.vectors[clicks], words)
    assert {values.mean() for values in perfect.values()} == {100}
    silent = [(tokens, 0 * weights) for tokens, weights in words]
    blind = recalls(corpus, impressions, 0 * corpus.vectors[clicks], silent)
    assert {values.mean() for values in blind.values()} == {0}


def test_the_keyword_that_contributes_most_matters_more_than_a_random_one(corpus):
    gap = muting_effects(corpus, np.arange(300), 200)["fall_gap"]
    assert len(gap) == 200
    assert gap.mean() > 3 * gap.std() / np.sqrt(len(gap))


def test_all_readers_agree_under_a_gate_that_does_not_read_them(corpus):
    histories = [corpus.history(row) for row in range(8)]
    assert agreement(corpus, histories)["agreement"].mean() < 90
    blind = corpus.read_by(copy.deepcopy(corpus.model))
    blind.model.gateformer.gate = gates.Global(corpus.model.config)
    assert {*agreement(blind, histories)["agreement"]} == {100}


def test_each_reader_is_lent_the_interest_of_another_who_has_read_something():
    histories = [np.arange(n) for n in (3, 0, 1, 2, 0, 5)]
    lent = [len(history) for history in other_readers(histories)]
    assert sorted(lent) == [0, 0, 1, 2, 3, 5]
    assert [n == len(own) for n, own in zip(lent, histories, strict=True)] == [0, 1, 0, 0, 1, 0]


def test_hidden_articles_reach_no_history_and_no_row_of_the_skip_path(corpus):
    hidden = np.random.default_rng(0).random(len(corpus.vectors)) < 0.5
    rest = corpus.without(hidden).read_by(copy.deepcopy(corpus.model))
    for row in range(50):
        assert [*rest.history(row)] == [a for a in corpus.data.histories[row] if not hidden[a]]
    assert sorted(rest.shuffled_articles()) == [*np.flatnonzero(~hidden)]

    def rows(tokens):
        rest.gate_input = dataclasses.replace(rest.gate_input, tokens=tokens)
        fill_with_means(rest)
        return rest.skip.words.clone()

    tokens = corpus.gate_input.tokens
    assert torch.equal(rows(tokens), rows(np.where(hidden[:, None], 7, tokens)))
    assert not torch.equal(rows(tokens), rows(np.where(hidden[:, None], tokens, 7)))


def test_an_articles_text_stays_text_in_the_report():
    row = {"seeds": [], "paper": {}, "article": "<b>a</b> | [x](y)\n# *z*", "keywords": ["`q`"]}
    text = tables.markdown({"paper": "gateformer", "rows": {"first": row}, "pretraining": {}})
    assert r"> &lt;b&gt;a&lt;/b&gt; \| \[x\](y) # \*z\*" in text
    assert r"- `first`: \`q\`" in text
