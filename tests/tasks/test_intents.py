import pytest

from symphony.tasks.agreements.intents import intent

SAID = {
    "pause": [
        "Please pause this task.",
        "pause",
        "**Pause** the work now, please!",
        "@bot please stop working on this task",
        "Please pause this task. I have to check with legal.",
        "Please pause this task, I need to think.",
        "请暂停这个任务。",
        "先暂停一下",
        "请暂停执行！",
        "請暫停這個任務",
        "请暂停这个任务，我需要再想想。",
    ],
    "resume": [
        "Please resume execution.",
        "Resume",
        "OK, you can resume now. Use Frankfurt.",
        "Please continue.",
        "Continue the task",
        "> Please pause this task.\n\nPlease resume this task.",
        "请恢复执行。",
        "请继续这个任务",
        "继续吧",
    ],
    "unclear": [
        "Maybe pause?",
        "Should we pause this task?",
        "Maybe we should pause this for a while",
        "I think this task should be paused.",
        "Can you resume?",
        "Should this be paused?",
        "We might want to pause things.",
        "暂停还是继续？",
        "Please resume when Bob agrees.",
        "Please resume execution. But only after the release.",
        "Please pause this task. Please resume execution.",
        "Pause or resume, I am not sure.",
        "Do not resume yet.",
        "Stop",
        "Let's put this on hold",
        "要不要暂停？",
        "也许应该暂停这个任务",
        "如果测试通过就恢复执行",
        "可以继续吗？",
    ],
    None: [
        "Frankfurt.",
        "Yes, continue with Frankfurt.",
        "The pause button is broken.",
        "Uploads resume from the last chunk.",
        "The player should pause on click.",
        "Do not pause this task.",
        "> Please pause this task.\n\nWho wrote that?",
        "```\npause\n```",
        'It prints "Please pause this task." and exits.',
        "Call `pause` first.",
        "暂停按钮坏了。",
        "不要暂停这个任务。",
        "数据恢复的逻辑看起来没问题。",
    ],
}


@pytest.mark.parametrize(("text", "expected"), [(text, meaning) for meaning, texts in SAID.items() for text in texts])
def test_plain_words(text, expected):
    assert intent(text) == expected


@pytest.mark.parametrize("filler", ["please ", "请", "a`", '"', "“", "<!--", "now, "])
def test_a_note_of_the_largest_size_is_read(filler):
    assert intent(filler * (1_000_000 // len(filler)) + "\nPlease pause this task.") == "pause"
