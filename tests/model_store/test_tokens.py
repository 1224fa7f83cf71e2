from gateformer.wire.article import Article


def test_a_document_keeps_its_separators_and_typed_ones_stay_text(bundle):
    tokenizer, sep = bundle.tokenizer, bundle.config.backbone.sep
    article = Article(id="a", title="ferry [SEP] wine", category="food", abstract="comet " * 500)
    tokens, fields = tokenizer.document(tokenizer.fields(article))
    assert (len(tokens), tokens[0]) == (bundle.config.document_tokens, bundle.config.backbone.cls)
    assert [field for token, field in zip(tokens, fields, strict=True) if token == sep] == [0, 1, 2]


def test_repeats_punctuation_and_unknown_tokens_cannot_be_keywords(bundle):
    article = Article(id="a", title="Ferry, ferry ☃ wine?", category="food")
    roles = bundle.tokenizer.gate_input([article], [bundle.tokenizer.fields(article)]).roles[0]
    assert roles[:8].tolist() == [2, 1, 1, 1, 2, 1, 2, 0]
