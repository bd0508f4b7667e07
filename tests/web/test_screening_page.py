import json

from tests.support.dashboard import MARKUP
from tests.support.serving import serving
from tests.support.trackers import TEXT, read, store_field


def test_the_page_shows_each_round_and_keeps_names_as_text(cli, db, tmp_path):
    read(tmp_path, TEXT.replace("name: m2", f"target: m2, name: {json.dumps(MARKUP)}"))
    with serving(tmp_path) as site:
        assert "No round yet" in site.get("/screening").text
        for run in (store_field(db, ["m1", "m2", "m3"]), store_field(db)):
            assert cli("screen", "tracker.yaml", "--against", run.id).returncode == 0
        latest, first = site.get("/screening").text, site.get("/screening?round=1").text
        assert (latest.count('class="mark"'), first.count('class="mark"')) == (8, 3)
        assert "a fit on 8 models" in latest
        assert "fewer than six" in first
        assert 'href="/screening?round=1"' in latest
        assert "&lt;script&gt;window.ran" in latest
        assert "<script>window.ran" not in latest
        assert [site.get(f"/screening?round={n}").status_code for n in (3, "x")] == [404, 400]
