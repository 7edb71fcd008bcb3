"""The random text of generated checks."""

import re
from types import SimpleNamespace

import pytest

pytest.importorskip("cv2", reason="the train extra is not installed")

from tellerline.domain.countries import COUNTRIES
from tellerline_training.synthetic.random_text import sample_address
from tellerline_training.synthetic.sampling import RandomSampler

ASSETS = SimpleNamespace(surnames=["Miller"] * 5, words=["oak"])
TOWN_LINE_PATTERNS = {
    "CA": r".+ [A-Z]\d[A-Z] \d[A-Z]\d",
    "DE": r"\d{5} .+",
    "GB": r".+ [A-Z]\d \d[A-Z]{2}",
    "IN": r".+ - \d{6}",
    "US": r".+ [A-Z]{2} \d{5}(-\d{4})?",
}


@pytest.mark.parametrize("country", COUNTRIES)
def test_address_has_the_postal_code_format_of_its_country(country):
    town_line = sample_address(RandomSampler(1), ASSETS, country)[-1]
    assert re.fullmatch(TOWN_LINE_PATTERNS.get(country, ".+"), town_line)
    assert bool(re.fullmatch(TOWN_LINE_PATTERNS["CA"], town_line)) == (country == "CA")
