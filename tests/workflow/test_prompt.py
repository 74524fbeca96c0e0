import json
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from symphony.errors import TemplateError
from symphony.workflow.prompt.environment import PromptEnvironment
from symphony.workflow.settings import Settings, TrackerSettings
from tests.workflow.support import ISSUE, prompt, render


def test_an_empty_body_gives_a_default_prompt():
    text = render("", description="It hangs.")
    assert "ENG-7: Fix the login page\n\nIt hangs." in text


def test_issue_text_is_never_evaluated():
    text = "{{ 7 * 7 }} {% if %} {# <b> & %s"
    source = "{{ issue.title }}{% capture c %}{{ issue.description }}{% endcapture %}{{ c }}"
    assert render(source, title=text, description=text) == text * 2


def test_a_template_sees_none_of_the_scheduler_s_fields():
    seen = json.loads(render("{{ issue }}"))
    assert {"refusal", "gated", "activity", "fingerprint"}.isdisjoint(seen)
    assert seen["blocked_by"][0] == {"id": "id-2", "identifier": "ENG-2", "state": "Done"}


def test_nothing_carries_over_to_the_next_rendering():
    counting = prompt("{% for n in (1..15000) %}{% endfor %}{% assign attempt = attempt | plus: 1 %}{{ attempt }}")
    assert [counting.render(ISSUE, None) for _ in range(2)] == ["1", "1"]


def test_a_long_description_is_within_the_limits():
    source = "{{ issue.description | replace: 'word', 'other' | strip }}{{ issue.description | truncate: 9 }}"
    assert len(render(source, description="word " * 50_000)) == 300_008


@pytest.mark.parametrize(
    "source, stage, cause",
    [
        ("{{ isue.title }}", "render", "unknown variable 'isue'"),
        ("{{ isue | default: 'x' }}", "render", "unknown variable"),
        ("{% if isue %}{% endif %}", "render", "unknown variable"),
        ("{% for x in isue %}{% endfor %}", "render", "unknown variable"),
        ("{{ [isue] | length }}", "render", "unknown variable"),
        ("{{ {'a': isue} }}", "render", "unknown variable"),
        ("{% assign x = isue %}", "render", "unknown variable"),
        ("{% case isue %}{% when 1 %}{% endcase %}", "render", "unknown variable"),
        ("{{ issue.titel }}", "render", "unknown field 'titel'. Did you mean title?"),
        ("{% if false %}{% elsif issue.titel == 1 %}{% endif %}", "render", "unknown field"),
        ("{{ issue.title | upcas }}", "render", "unknown filter 'upcas'. Did you mean upcase?"),
        ("{{ issue.title | append }}", "render", "the filter 'append' cannot take these values"),
        ("{{ issue.blocked_by | map: 'titel' }}", "render", "no field 'titel'"),
        ("{{ 1 | divided_by: 0 }}", "render", "by zero"),
        ("{{ issue.title.upper }}", "render", "is a function"),
        ("{{ issue.__class__ }}", "render", "unknown field"),
        ("{{ range.__globals__ }}", "render", "unknown field"),
        ("{{ namespace().__class__.__init__ }}", "render", "unsafe"),
        ("{{ '{0.__class__}'.format(1) }}", "render", "unknown field 'format'"),
        ("{{ issue.labels.append(1) }}", "render", "unknown field 'append'"),
        ("{% if attempt %}\n{{ 1 }}\n{{ 2 }}", "parse", "this 'if' never ends"),
        ("{% comment %}\n", "parse", "never ends"),
        ("{% unless 1 %}{% endif %}", "parse", "endunless"),
        ("{% endfor %}", "parse", "unknown tag 'endfor'"),
        ("{% break %}", "parse", "outside any loop"),
        ("{{ issue. }}", "parse", "expected name"),
        ("{% include 'other.md' %}", "parse", "not supported"),
        ("{% set a = 1 %}{% assign a = 2 %}", "parse", "both `set` and `assign`"),
    ],
)
def test_an_error_names_the_line_in_the_file(source, stage, cause):
    broken = prompt("{{ issue.id }} {#\n#}{% comment %}\n{% endcomment -%}\n" + source + "\nmore")
    for use in (lambda: broken.render(ISSUE, None), broken.check):
        with pytest.raises(TemplateError) as caught:
            use()
        assert str(caught.value).startswith("WORKFLOW.md:13: ")
        assert cause in str(caught.value)
        assert caught.value.code == f"template_{stage}_error"


@pytest.mark.parametrize("condition", ["attempt", "attempt == nil", "issue.state == 'Rework'", "issue.url == nil"])
def test_check_reaches_the_usual_branches(condition):
    settings = Settings(TrackerSettings(active_states=("Todo", "Rework")))
    with pytest.raises(TemplateError, match="unknown variable"):
        prompt(f"{{% if {condition} %}}{{{{ typo }}}}{{% endif %}}", settings).check()


def test_check_accepts_any_tracker_s_native_ids():
    source = "{{ issue.native_ref.number }}"
    prompt(source).check()
    assert render(source) == "7"


@pytest.mark.parametrize(
    "source, cause",
    [
        ("{% for a in (1..99999) %}{% for b in (1..99999) %}{% endfor %}{% endfor %}", "s to render"),
        ("{% for a in range(99999) %}{% for b in range(99999) if b is sequence %}{% endfor %}{% endfor %}", "s to"),
        ("{{ 9 ** (9 ** 9) }}", "s to render"),
        ("{% for n in (1..999999999) %}{% endfor %}", "256 MB"),
        ("{{ 'x' * 10 ** 9 }}", "256 MB"),
        ("{{ 'x' | center(10 ** 9) }}", "256 MB"),
        ("{% assign s = 'x' %}{% for i in (1..99) %}{% assign s = s | append: s %}{% endfor %}", "the limit of"),
        ("{% macro m() %}{{ m() }}{{ m() }}{% endmacro %}{{ m() }}", "nested too deeply"),
        ("{{ 'x' * 1000001 }}", "1,000,000 characters"),
        pytest.param("{{ 1 }}" * 5000, "10,000 words", id="long"),
    ],
)
def test_a_runaway_template_is_ended_and_leaves_no_limit_behind(source, cause):
    def process_limits():
        return resource.getrlimit(resource.RLIMIT_AS), signal.getitimer(signal.ITIMER_PROF)

    before = process_limits()
    with pytest.raises(TemplateError, match=f"^WORKFLOW.md:10: .*{cause}"):
        render(source)
    assert process_limits() == before


def test_a_template_that_takes_too_long_is_named_with_its_line():
    with pytest.raises(TemplateError, match=r"^WORKFLOW.md:12: "):
        render("{{ issue.id }}\n\n{{ 9 ** (9 ** 9) }}\n{{ issue.id }}")


def test_rendering_imports_nothing():
    code = """
import sys
from symphony.errors import TemplateError
from tests.workflow.support import ISSUE, prompt
prompts = [prompt(source) for source in sys.argv[1:]]
before = set(sys.modules)
for each in prompts:
    try:
        each.render(ISSUE, None)
    except TemplateError:
        pass
print(*set(sys.modules) - before)
"""
    sources = [f"{{{{ issue.title | {name} }}}}" for name in PromptEnvironment().filters if ":" not in name]
    sources += ["{{ issue.titel }}", "{{ issue.created_at | date: '%c' }}"]
    assert subprocess.check_output([sys.executable, "-c", code, *sources], cwd=Path(__file__).parents[2]).split() == []


@pytest.mark.parametrize(
    "source",
    [
        "{{ " + "(" * 2000 + "1" + ")" * 2000 + " }}",
        "{{ 1" + " | abs" * 2000 + " }}",
        "{% if 1 %}" * 150 + "{% endif %}" * 150,
    ],
    ids=["parentheses", "filters", "tags"],
)
def test_deep_nesting_is_refused(source):
    with pytest.raises(TemplateError, match="nested too deeply"):
        render(source)
