import json
import tracemalloc

import pytest

from symphony.errors import TemplateError
from symphony.workflow import budget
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


BIG = "{% set s = 'x' * 100000 %}"
RUNAWAYS = [
    "{% for n in (1..999999999) %}{% endfor %}",
    "{{ range(10 ** 9) }}",
    "{% for a in (1..999) %}{% for b in (1..999) %}{% endfor %}{% endfor %}",
    "{% for a in range(999) %}{% for b in range(999) if false %}{% endfor %}{% endfor %}",
    "{{ 9 ** (9 ** 9) }}",
    "{{ 'x' * 10 ** 9 }}",
    "{{ 10 ** 9 * [''] }}",
    "{% assign n = 3 %}{% for i in (1..99) %}{% assign n = n | times: n %}{% endfor %}",
    "{% assign s = 'x' %}{% for i in (1..99) %}{% assign s = s | append: s %}{% endfor %}",
    "{% assign s = 'x' %}{% for i in (1..99) %}{% capture s %}{{ s }}{{ s }}{% endcapture %}{% endfor %}",
    "{% set s = 'x' %}" + "{% set s = s ~ s %}" * 40,
    "{% set s = 'x' %}" + "{% set s = s + s %}" * 40,
    "{% set s = 1 %}" + "{% set s = (s, s) %}" * 40,
    "{% set ns = namespace(s=1) %}{% for i in range(9999) %}{% set ns.s = (ns.s,) %}{% endfor %}",
    "{% macro m() %}{{ m() }}{{ m() }}{% endmacro %}{{ m() }}",
    "{% for x in [1] recursive %}{{ loop([1]) }}{% endfor %}",
    "{% for i in (1..9999) %}" + "x" * 100_000 + "{% endfor %}",
    BIG + "{{ s }}" * 11,
    *(
        BIG + "{{ " + expression + " }}"
        for expression in (
            *("s | replace: nil, s", "s | replace('x', s)", "s.replace('', s)", "s.join(s)", "s | join(s)"),
            *("s | center(10 ** 9)", "s | indent(10 ** 9)", "s | wordwrap(1, wrapstring=s)", "s.strip(s)"),
            *("[s] | map('center', 10 ** 9)", "[1] | batch(10 ** 9, 1)", "[1] | slice(10 ** 9)", "1 | round(-10 ** 9)"),
            *("'%999999999s' % 1", "'%*s' | format(10 ** 9, 1)", "[1] | tojson(10 ** 9)", "'now' | date: s"),
        )
    ),
    "{{ 1 }}" * 5000,
]


@pytest.mark.parametrize("source", RUNAWAYS, ids=lambda source: source[-50:])
def test_a_runaway_template_is_refused_in_little_memory(source):
    tracemalloc.start()
    try:
        with pytest.raises(TemplateError, match="the limit of"):
            render(source)
        assert tracemalloc.get_traced_memory()[1] < 40_000_000
    finally:
        tracemalloc.stop()


def test_processor_time_is_the_last_limit(monkeypatch):
    monkeypatch.setattr(budget, "MAX_CPU_S", -1)
    with pytest.raises(TemplateError, match="s to render"):
        render("{{ issue.title }}")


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
