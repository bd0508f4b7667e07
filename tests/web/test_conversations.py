from tests.engine.test_conversations import TURNS, agent, run, wrong_agent
from tests.support.project import write_config, write_suite
from tests.support.server import Server
from tests.support.serving import serving
from tests.web.test_pages import words


def test_the_pages_show_every_turn(cli, tmp_path):
    with Server(agent) as right, Server(wrong_agent) as wrong:
        write_config(tmp_path, {"right": right, "wrong": wrong})
        write_suite(tmp_path, [{"name": "talk", "turns": TURNS}])
        run(cli, "run", "-t", "right", "-t", "wrong")
    with serving(tmp_path) as site:
        one = words(site.get("/runs/latest/cases/0?target=wrong"))
        both = words(site.get("/compare/case?base=latest:right&candidate=latest:wrong&suite=s&case=talk"))
    for text in ("Show me the sales", "By what?", "By region", "EMEA leads.", "Thanks"):
        assert text in one and text in both
    assert "not asked" in one and "turns[1].rows" in one
    assert "You are welcome." in both and "The conversation ended before this turn." in both
