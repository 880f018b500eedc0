import pytest

from subsetlab.core.errors import InputError
from subsetlab.core.projects.database import Database
from subsetlab.core.projects.journal import Journal
from subsetlab.core.teaching.lesson import CLUES, GuessTheRule, learn_shortcut


@pytest.fixture
def game(faces):
    return GuessTheRule(faces, Journal(Database()))


def test_nothing_is_revealed_before_the_class_has_guessed(game):
    game.submit(game.token, [0])
    assert game.reveal() is None, "it was not yet the class's turn"
    game.move(CLUES + 5)
    game.submit("an earlier round", [0])
    with pytest.raises(InputError):
        game.submit(game.token, [99])
    assert game.is_class_turn and game.reveal() is None


def test_the_reveal_is_of_the_rule_that_gave_the_clues(game, faces):
    game.move(CLUES)
    game.submit(game.token, [0, 2])
    game.submit(game.token, [5])
    rule, by_class, by_model = game.reveal()
    assert by_class.predicted == {game.question()[0], game.question()[2]}
    assert by_model.example == faces.labelled(rule, game.question())
    assert game.clues() == [faces.labelled(rule, clue.shown) for clue in game.clues()]
    seen = {faces.people[row] for clue in game.clues() for row in clue.shown}
    assert not seen & {faces.people[row] for row in game.question()}

    game.new_round()
    assert game.reveal() is None
    game.move(CLUES)
    game.submit(game.token, [0])
    assert game.reveal().rule != rule


@pytest.mark.parametrize("seed", range(4))
def test_biased_grids_teach_the_light_and_fair_ones_do_not(faces, seed):
    shortcut = learn_shortcut(faces, seed)
    training = shortcut.training
    assert set(faces.having(training.shown, {"lighting": "bright"})) == training.picked
    assert set(faces.having(training.shown, {"eyes": "sunglasses"})) == training.picked
    assert shortcut.same_light.f1 > 0.9
    assert shortcut.light_reversed.f1 < 0.35 and shortcut.light_reversed.bright > 0.7
    assert shortcut.retrained.f1 > 0.8
    assert shortcut.retrained.first.example == shortcut.light_reversed.first.example
