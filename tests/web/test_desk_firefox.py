"""The main flows of the desk again, in Firefox."""

# ruff: noqa: F401
import pytest

from tests.web.test_desk_keying import (
    imageless_ids,
    test_accepting_exports_the_typed_amount_and_keeps_the_holds_in_the_history,
    test_keys_typed_during_a_save_go_to_the_next_fields,
    test_undo_reverts_several_decisions_after_a_reload,
)
from tests.web.test_desk_team import (
    test_two_windows_lease_different_items_and_cannot_decide_each_others,
)
from tests.web.test_desk_views import (
    test_a_file_from_the_file_picker_opens_and_is_counted_in_the_daily_totals,
)


@pytest.fixture(scope="module")
def browser_name():
    return "firefox"
