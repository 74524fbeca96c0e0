"""The manual and the example workflows say what the code does."""

import json
import re
from dataclasses import asdict
from pathlib import Path

from symphony.workflow.front_matter import split
from symphony.workflow.prompt.liquid_filters import FILTERS
from symphony.workflow.settings import Settings
from tests.workflow.support import prompt, render

ROOT = Path(__file__).parents[2]
SETTINGS = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
PROMPTS = (ROOT / "docs/prompts.md").read_text(encoding="utf-8")


def example(text, language):
    return re.search(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)[1]


def test_the_manual_lists_exactly_the_settings_and_their_defaults():
    listed = re.findall(r"^\| `(\w+\.\w+)` \| (.*?) \| .* \|$", SETTINGS, re.MULTILINE)
    defaults = [
        (f"{section}.{key}", "see below" if key == "root" else f"`{value}`" if value else "none")
        for section, values in asdict(Settings()).items()
        if section not in ("routes", "prices")
        for key, value in values.items()
    ]
    assert sorted(listed) == sorted(defaults)


def test_the_manual_lists_exactly_the_issue_fields_and_liquid_filters():
    assert set(re.findall(r"^\| `issue\.(\w+)`", PROMPTS, re.MULTILINE)) == set(json.loads(render("{{ issue }}")))
    assert re.findall(r"`(\w+)`", re.search(r"^Filters: [^.]*", PROMPTS, re.MULTILINE)[0]) == sorted(FILTERS)


def test_the_manual_s_examples_work(load):
    _, front, _ = example(SETTINGS, "markdown").split("---")
    assert load(front + example(SETTINGS, "yaml")).ignored == ()
    prompt(split(example(SETTINGS, "markdown"), "example").body).check()
    assert "Start with a failing test." in render(example(PROMPTS, "liquid"))


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    return {
        re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", prose(page))
    }


def test_every_link_in_the_manual_leads_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, path, anchor))
    assert broken == []
