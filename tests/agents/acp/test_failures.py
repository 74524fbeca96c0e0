import pytest

from symphony.agents.acp.failures import failure
from symphony.agents.acp.opencode import terminal_command
from symphony.errors import AgentUnavailable


@pytest.mark.parametrize(
    ("words", "code", "holds"),
    [
        ("Internal error: Your credit balance is too low", "spend_limit", True),
        ("Internal error: The usage limit has been reached", "usage_limit", True),
        ("Internal error: Incorrect API key provided", "acp_logged_out", True),
        ("Internal error: model: claude-0", "acp_model", True),
        ("Internal error: Rate limit reached for requests", "model_unavailable", False),
        ("You exceeded your current quota. Please retry in 7.5s.", "model_unavailable", False),
        ("Internal error: Cannot connect to API", "model_unavailable", False),
        ("Internal error: prompt is too long: 401429 tokens", "turn_failed", False),
        ("Internal error", "turn_failed", False),
    ],
)
def test_the_providers_words_say_whose_fault_it_is(words, code, holds):
    error = failure("The turn", words, -32603)
    assert (error.code, isinstance(error, AgentUnavailable)) == (code, holds) and words in str(error)


@pytest.mark.parametrize(
    ("command", "terminal"),
    [
        ("opencode acp", "opencode --session 's 1'"),
        ("A=1 npx opencode-ai --pure acp --port 0", "A=1 npx opencode-ai --pure --session 's 1'"),
        ("'/my programs/opencode' acp", "'/my programs/opencode' --session 's 1'"),
        ("goose acp", None),
    ],
)
def test_only_opencode_has_a_terminal_command(command, terminal):
    assert terminal_command(command, "s 1") == terminal
