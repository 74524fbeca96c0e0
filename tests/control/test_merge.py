"""What `merge` says is still in the way."""

import pytest

from symphony.control import reviews
from symphony.landing.evidence import refusal
from symphony.model.entries.landing import Assessed, Published
from symphony.model.entries.submissions import Submitted
from symphony.model.progress import Stage
from symphony.workflow.settings import RepositorySettings
from tests.control.test_resume import with_issue

NO_VERIFY = refusal(RepositorySettings(url="origin", merge="auto"), None, "main")


@pytest.mark.parametrize("trouble, stands", [(NO_VERIFY, False), ("Its pull request was closed", True)])
def test_a_trouble_that_the_command_ends_is_no_obstacle(tmp_path, trouble, stands):
    handed_in = Submitted("Title", "Summary", "symphony/A-1", "a" * 40), Published(1, "a" * 40)
    folder = with_issue(tmp_path, *handed_in, Assessed(Stage.REVIEW, trouble, trouble=trouble))
    assert (trouble[:20] in reviews.merge(folder, "A-1")) == stands
