"""What templates mean, in either syntax."""

import pytest

from tests.workflow.support import render

LIQUID = [
    ("{{ issue.labels }}|{{ issue.description }}{{ attempt }}{{ nil }}|{{ true }}", "bug, ui||true"),
    ("{{ issue.native_ref }} {{ issue['native_ref'].number }}", '{"number": 7} 7'),
    ("{{ issue.labels.size }}{{ issue.labels.first }}{{ issue.labels[-1] }}{{ issue.labels[5] }}", "2bugui"),
    ("{{ issue.description.size }} {{ issue.blocked_by.last.identifier }}", "0 ENG-1"),
    ("{% if attempt > 1 %}a{% elsif attempt <= 1 %}b{% elsif attempt == nil %}c{% else %}d{% endif %}", "c"),
    ("{% if '' %}a{% endif %}{% if 0 %}b{% endif %}{% if nil %}c{% endif %}{% if false %}d{% endif %}", "ab"),
    ("{% if false and false or true %}a{% else %}b{% endif %}", "b"),
    ("{% unless issue.labels contains 'bug' %}a{% elsif 1 <> 2 %}b{% endunless %}", "b"),
    ("{% if issue.title contains 'login' %}a{% endif %}{% if issue.description contains 'x' %}b{% endif %}", "a"),
    ("{% if nil == blank %}a{% endif %}{% if ' ' == blank %}b{% endif %}{% if nil == empty %}c{% endif %}", "ab"),
    ("{% if issue.labels != empty %}a{% endif %}{% if '' == empty %}b{% endif %}", "ab"),
    ("{% case issue.priority %} x {% when 1 %}a{% when 3, 2 %}b{% else %}c{% endcase %}", "b"),
    ("{% case 1 %}{% when 0 or 1 %}{% case 2 %}{% when 1 %}a{% else %}b{% endcase %}{% endcase %}", "b"),
    ("{% for l in issue.labels %}{{ forloop.rindex }}{% unless forloop.last %},{% endunless %}{% endfor %}", "2,1"),
    ("{% for n in (1..9) limit: 3 offset:1 reversed %}{{ n }}{% endfor %}", "432"),
    ("{% for n in (1..issue.labels.size) %}{% cycle 'a', 'b' %}{% endfor %}", "ab"),
    ("{% for x in issue.description %}a{% else %}b{% endfor %}", "b"),
    ("{% for n in (1..3) %}{{ n }}{% break %}{% else %}none{% endfor %}", "1"),
    ("{% for n in (1..3) %}{% if n == 2 %}{% continue %}{% endif %}{{ n }}{% endfor %}", "13"),
    ("{% for pair in issue.native_ref %}{{ pair[0] }}={{ pair[1] }}{% endfor %}", "number=7"),
    ("{% assign n = 0 %}{% for l in issue.labels %}{% assign n = n | plus: 1 %}{% endfor %}{{ n }}", "2"),
    ("{% assign l = 'x' %}{% for l in issue.labels %}{{ l }}{% endfor %}{{ l }}", "buguix"),
    ("{% assign attempt = attempt | default: 1 %}{{ attempt }}", "1"),
    ("{% capture c %}<{{ issue.id }}>{% endcapture %}{{ c | upcase }}", "<ID-7>"),
    ("a {%- comment %} it's {{ broken {% endcomment -%} b{% # it's a note %}", "ab"),
    ("{% raw %}{{ a }} {# b #} {% comment %}{% endraw %}", "{{ a }} {# b #} {% comment %}"),
    ("a \n{{- 'b' -}}\n c", "abc"),
    ("{% liquid\n  # note\n  assign a = 2\n\n  if a > 1\n    echo a | times: 3\n  endif\n%}", "6"),
    ("${#a[@]} ${#} {#anchor} {{ issue.id }} {# gone #}✅", "${#a[@]} ${#} {#anchor} id-7 ✅"),
    ("{{ '{# kept #}' }}", "{# kept #}"),
    ("{% assign a-b? = 'a-b?' -%} a-b? {{-a-b?-}} {% raw %}{{a-b?}}{% endraw %}", "a-b?a-b?{{a-b?}}"),
    ("{% for my-label in issue.labels %}{{ my-label | upcase }}{% endfor %}", "BUGUI"),
    ("{{ issue.dispatchable }}", "false"),
    ("{% if false %}{{ 1 | unheard_of: 2 }}{{ unheard_of }}{% endif %}", ""),
]
FILTERS = [
    ("issue.labels | join", "bug ui"),
    ("issue.labels | reverse | join: '+' | upcase", "UI+BUG"),
    ("'' | default: 'x'", "x"),
    ("0 | default: 'x'", "0"),
    ("false | default: 'x', allow_false: true", "false"),
    ("nil | upcase | append: 1 | prepend: 'a'", "a1"),
    ("issue.title | truncate: 10", "Fix the..."),
    ("issue.title | truncatewords: 2, '!'", "Fix the!"),
    ("issue.title | slice: -4, 2", "pa"),
    ("issue.title | split: ' ' | last | capitalize", "Page"),
    ("'a,b,,' | split: ',' | size", "2"),
    ("'aXaXa' | replace_first: 'a', 'b' | replace_last: 'Xa', 'cd' | remove: 'X'", "bacd"),
    ("'a-b' | replace: '-'", "ab"),
    ("' <b>a</b>\\n' | strip_html | strip_newlines | lstrip", "a"),
    ("'<&amp;' | escape", "&lt;&amp;amp;"),
    ("'<&amp;' | escape_once", "&lt;&amp;"),
    ("'a b/é' | url_encode", "a+b%2F%C3%A9"),
    ("'é' | base64_encode | base64_decode", "é"),
    ("attempt | plus: 1", "1"),
    ("'7' | divided_by: 2 | minus: 5 | abs | at_least: 1", "2"),
    ("7 | divided_by: 2.0", "3.5"),
    ("2.5 | round", "3"),
    ("2.567 | round: 2", "2.57"),
    ("issue.blocked_by | sort: 'identifier' | map: 'identifier'", "ENG-1, ENG-2"),
    ("issue.blocked_by | sort: 'state' | map: 'state' | compact", "Done"),
    ("issue.blocked_by | where: 'state', 'Done' | map: 'id'", "id-2"),
    ("issue.blocked_by | reject: 'state' | map: 'id'", "id-1"),
    ("issue.labels | concat: issue.labels | uniq", "bug, ui"),
    ("'b,A,C' | split: ',' | sort_natural", "A, b, C"),
    ("issue.created_at | date: '%d %b %Y'", "31 Jan 2026"),
    ("issue.updated_at | date: '%Y'", ""),
    ("issue.labels | json", '["bug", "ui"]'),
]
JINJA = [
    ("{{ issue.labels | join('/') }} {{ issue.labels | join }} {{ issue.labels | length }}", "bug/ui bugui 2"),
    ("{{ issue.description | default('none') }} {{ unheard_of | default('x') }}", "none x"),
    ("{{ issue.description | upper }}{{ issue.description[:9] }}{{ issue.description.strip() }}{{ attempt ~ '' }}", ""),
    ("{{ issue.url or 'none' }}{% if '' %}a{% endif %}", "none"),
    ("{{ 'a' if attempt }}{% if 0 %}b{% endif %}", ""),
    ("{% if 'bug' in issue.labels %}a{% endif %}{% if '' %}b{% endif %}", "a"),
    ("{% if false and false or true %}a{% elif 1 %}b{% endif %}", "a"),
    ("{% if attempt is none and 'x' not in issue.description and 1 < issue.priority < 3: %}a{% endif %}", "a"),
    ("{% set n = 2 ** 3 * 2 + 1 %}{{ n }} {{ '%03d' % n }} {{ n is odd }} {{ '-' * 3 }}", "17 017 true ---"),
    ("{% set ns = namespace(n=0) %}{% for i in range(4) %}{% set ns.n = ns.n + i %}{% endfor %}{{ ns.n }}", "6"),
    ("{% for k, v in {'a': 1, 'b': 2}.items() if v > 1 %}{{ loop.index }}{{ k }}{% endfor %}", "1b"),
    ("{% for x in [1, [2, [3]]] recursive %}{{ loop(x) if x is sequence else x }}{% endfor %}", "123"),
    ("{% macro m(a, b='!') %}{{ a }}{{ caller() }}{{ b }}{% endmacro %}{% call m(1) %}x{% endcall %}", "1x!"),
    ("{% filter upper | trim %} a {% endfilter %}{% set b | upper %}b{% endset %}{{ b }}", "AB"),
    ("{{ issue.blocked_by | selectattr('state') | map(attribute='identifier') | first }}", "ENG-2"),
    (
        "{{ issue.title.split()[1:3] }} {{ '-'.join(issue.labels) }} {{ 'a\\nb' | indent(2) }}",
        "the, login bug-ui a\n  b",
    ),
    ("{{ ('<' | e) + '<' }} {{ '<é' | tojson }}", '&lt;< "<é"'),
    ("a {#- it's\ngone -#} b", "ab"),
    ("{{ issue.title | truncate: 10 }} {{ issue.title | truncate(10) | downcase }}", "Fix the... fix..."),
]


@pytest.mark.parametrize("source, expected", LIQUID + JINJA)
def test_templates(source, expected):
    assert render(source) == expected


@pytest.mark.parametrize("expression, expected", FILTERS)
def test_liquid_filters(expression, expected):
    assert render(f"{{{{ {expression} }}}}") == expected
