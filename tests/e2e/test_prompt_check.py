from tests.support.stage import until


def test_a_faulty_prompt_is_logged_at_the_start_and_after_a_reload(stage):
    stage.configure("{{ issue.titel }}")
    stage.start()
    until("the misspelling is logged", lambda: "in the prompt: unknown field 'titel'" in stage.output())
    stage.configure("{{ 9 ** (9 ** 9) }}")
    until("the runaway is logged", lambda: "s to render" in stage.output())
    assert stage.output().count("prompt check failed") == 2
