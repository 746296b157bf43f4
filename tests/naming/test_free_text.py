"""With the real text model, where it has been downloaded."""

import pytest

from shape_tokens.naming.lexicon import centred
from shape_tokens.progress import silent


@pytest.fixture(autouse=True)
def text_model(model):
    if model.text_needs(["some free text"])["download"]:
        pytest.skip("the text model has not been downloaded")


def test_free_text_picks_the_right_thing(model, tokens):
    phrases = {"chair": "wooden kitchen chair", "table": "long dinner table", "bottle": "empty bottle of champagne"}
    for name, phrase in phrases.items():
        assert model.classify(tokens[name], list(phrases.values()))[0].label == phrase


def test_the_shipped_names_are_the_text_models_own(model):
    lexicon = model._namer.lexicon
    lexicon.embed(["load it"], silent)
    fresh = lexicon._model.embed_texts([lexicon.prompt.format("teapot")]).numpy()
    assert centred(fresh, lexicon.centre)[0] @ model.embed_text(["teapot"])[0] > 0.99


def test_long_and_odd_text_is_embedded(model):
    assert model.embed_text(["very " * 190 + "tall", "椅子 {0} %s", "?"]).shape == (3, 768)
