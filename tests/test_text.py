from symphony.text import known_secrets, printable, redacted, words_added


def test_nothing_that_a_terminal_obeys_is_printable():
    assert printable("a\x1b[2Jb\x1b]0;title\x07c\x9b\r\u202ed\n\té\x1b") == "abcd\n\té"


def test_secrets_are_known_by_name_and_the_longest_goes_first(monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "abcdefghijkl-and-more")
    monkeypatch.setenv("SHORT_KEY", "on")
    secrets = known_secrets(["abcdefghijkl"])
    assert redacted("abcdefghijkl-and-more on abcdefghijkl", secrets) == "[redacted] on [redacted]"


def test_words_added():
    assert words_added("Fix it.\nThen stop.", "Fix it.\nThis is try 2.\nThen stop.") == "This is try 2."
    assert words_added("same", "same") == words_added("a first try b", "a b") == ""
