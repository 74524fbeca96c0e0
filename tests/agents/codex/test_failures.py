import json
import subprocess

import pytest
from codex_cli_bin import bundled_codex_path

from symphony.agents.codex.failures import turn_failure
from symphony.errors import AgentUnavailable

NAMES = {
    "usage_limit": "usageLimitExceeded",
    "spend_limit": "apiKeySpendLimitExceeded projectSpendLimitExceeded organizationSpendLimitExceeded",
    "codex_logged_out": "unauthorized",
    "codex_model": "modelNotFound",
    "model_unavailable": "rateLimitExceeded flexUnavailable serverOverloaded policyCapacityUnavailable "
    "internalServerError",
    "turn_failed": "contextWindowExceeded sessionBudgetExceeded cyberPolicy bioPolicy misalignmentPolicyViolation "
    "tooManyDenials badRequest threadRollbackFailed sandboxError inferenceHookDenied other",
}
CODE_BY_NAME = {name: code for code, names in NAMES.items() for name in names.split()}


def http(status, name="httpConnectionFailed"):
    return {name: {"httpStatusCode": status}}


def body(message, **fields):
    return json.dumps({"error": {"message": message, **fields}})


@pytest.mark.parametrize(
    "info, message, code",
    [
        *((name, "Why.", code) for name, code in CODE_BY_NAME.items()),
        (None, "Why.", "turn_failed"),
        ("somethingNew", "Why.", "turn_failed"),
        ({"activeTurnNotSteerable": {"turnKind": "review"}}, "Why.", "turn_failed"),
        (http(401), "Why.", "codex_logged_out"),
        (http(402), "Why {braces}.", "spend_limit"),
        (http(403), "Country, region, or territory not supported", "codex_refused"),
        (http(404), "Not Found", "codex_refused"),
        (http(407), "Why.", "codex_refused"),
        (http(403), "Your input was flagged by moderation.", "turn_failed"),
        (http(403), "This request breaks our content policy.", "turn_failed"),
        (http(404), "Item with id 'rs_1' not found.", "turn_failed"),
        (http(413), "Payload Too Large", "turn_failed"),
        (http(422), "Unknown model: old", "codex_model"),
        (http(429, "responseTooManyFailedAttempts"), "Why.", "model_unavailable"),
        (http(None, "responseStreamDisconnected"), "Why.", "model_unavailable"),
        (http(502), "The moderation service is down.", "model_unavailable"),
        ("other", '{"detail":"The \'old\' model is not supported when using Codex with an account."}', "codex_model"),
        ("other", body("The model `old` has been deprecated."), "codex_model"),
        ("other", body("The 'new' model requires a newer version of Codex."), "codex_model"),
        ("other", body("Unsupported value: 'xhigh'.", param="reasoning.effort"), "codex_model"),
        ("other", body("No.", code="billing_hard_limit_reached"), "spend_limit"),
        ("other", body("Image input is not supported by this model.", param="input"), "turn_failed"),
        ("other", body("This model's maximum context length is 8 tokens."), "turn_failed"),
        ("other", "Invalid prompt: it was flagged: 'the model is not supported'", "turn_failed"),
        ("cyberPolicy", "This model is not supported for such work.", "turn_failed"),
    ],
)
def test_whose_fault_a_failed_turn_is(info, message, code):
    failure = turn_failure({"message": message, "codexErrorInfo": info})
    assert failure.code == code and message in str(failure)
    assert isinstance(failure, AgentUnavailable) == (code not in ("turn_failed", "model_unavailable"))


def test_every_failure_that_codex_names_has_been_judged(tmp_path):
    command = [bundled_codex_path(), "app-server", "generate-json-schema", "--out", tmp_path]
    subprocess.run(command, env={"HOME": str(tmp_path), "CODEX_HOME": str(tmp_path)}, check=True, capture_output=True)
    schema = json.loads((tmp_path / "v2" / "TurnCompletedNotification.json").read_text())
    shapes = schema["definitions"]["CodexErrorInfo"]["anyOf"]
    assert {name for shape in shapes for name in shape.get("enum", [])} == set(CODE_BY_NAME)
