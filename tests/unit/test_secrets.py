"""No secret is shown, as far as that can be tested with no server."""

import base64
import json
import traceback

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kdrift_nb as kd
from kdrift_nb.redaction.search import Finder
from tests.harness import loaded


@pytest.mark.parametrize(
    "value", ["*hush-hush", '"hush-hush', "!!binary hush-hush\u00e9", "{hush-hush: [}", '"\\qhush-hush"']
)
def test_no_parse_error_quotes_the_file(tmp_path, value):
    file = tmp_path / "bad.yaml"
    file.write_text(f"apiVersion: v1\nkind: Secret\nstringData:\n  k: {value}\n", encoding="utf-8")
    with pytest.raises(kd.KdriftError, match=r"bad\.yaml, line 4") as failure:
        loaded(kd.manifests(file))
    assert "hush" not in "".join(traceback.format_exception(failure.value))


@given(st.text(min_size=6, max_size=40).filter(str.strip), st.text(max_size=20), st.text(max_size=20))
def test_a_value_is_found_inside_text_and_base64(secret, before, after):
    finder, text = Finder([secret]), before + secret + after
    for form in (text, base64.b64encode(text.encode()).decode()):
        assert finder.is_in(form)
        assert finder.may_be_in(json.dumps({"k": form}, ensure_ascii=False).encode())
        assert finder.scrub(form) != form
