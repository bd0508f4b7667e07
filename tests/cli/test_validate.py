import json

CONFIG = "targets: {a: {type: http, url: '${UNSET_URL}'}}\nwarehouses: {shop: {url: demo}}\n"


def project(folder, suite, config=CONFIG):
    (folder / "suites").mkdir()
    (folder / "suites/s.yaml").write_text(suite)
    if config:
        (folder / "evals.yaml").write_text(config)


def test_sound_files_pass_without_their_variables(cli, tmp_path):
    project(tmp_path, "name: s\ncases: [{name: a, question: q, referenceSql: nonsense}]")
    done = cli("validate")
    assert done.returncode == 0
    assert done.stdout.splitlines() == [
        "evals.yaml:1: warning: MISSING_VARIABLE: the environment variable UNSET_URL is not set",
        "Checked 1 case in 1 suite: 0 errors, 1 warning.",
    ]


def test_errors_of_config_and_suites_come_together(cli, tmp_path):
    project(tmp_path, "name: s\ncases:\n- {name: a, question: q}", config="targets: {a: {type: htp}}")
    done = cli("validate", ".", "--format", "json")
    errors = json.loads(done.stdout)["errors"]
    assert done.returncode == 2
    assert [(error["code"], error["file"], error["line"]) for error in errors] == [
        ("INVALID_VALUE", "evals.yaml", 1),
        ("NO_EXPECTATION", "suites/s.yaml", 3),
    ]


def test_suites_can_be_checked_with_no_config_and_cannot_drive_the_terminal(cli, tmp_path):
    project(tmp_path, 'name: s\ncases: [{name: "\\e[2J\\nx", question: q}]', config=None)
    done = cli("validate")
    assert done.returncode == 2
    assert '"\\x1b[2J\\nx" could never fail' in done.stdout
    assert "There is no evals.yaml here" in done.stdout


def test_references_are_run_on_request(cli, tmp_path):
    queries = ("SELECT 1", "SELECT * FROM absent", "SELECT 1 WHERE 0")
    cases = "".join(f"- {{name: c{n}, question: q, referenceSql: {sql}}}\n" for n, sql in enumerate(queries))
    project(tmp_path, f"name: s\ncases:\n{cases}")
    done = cli("validate", "--references", "--format", "json")
    found = json.loads(done.stdout)
    [error] = found["errors"]
    assert (done.returncode, found["references"], error["code"], error["line"]) == (2, 3, "BROKEN_REFERENCE", 4)
    assert "no such table" in error["message"]
    assert (found["warnings"][-1]["code"], found["warnings"][-1]["line"]) == ("EMPTY_REFERENCE", 5)


def test_schema_prints_the_one_for_suites_by_default(cli):
    assert json.loads(cli("schema").stdout)["required"] == ["name", "cases"]


def test_what_would_keep_a_target_from_starting(cli, tmp_path):
    config = """targets:
      no-scheme: {type: http, url: "localhost/ask"}
      header: {type: http, url: "${UNSET_URL}", headers: {a b: c}, caFile: absent.pem}
      code: {type: python, function: "absent:ask"}
      recording: {type: replay, file: absent.jsonl}
      typo: {type: http, url: "http://localhost", body: {key: "${UNSET_KEY}", q: "{{questoin}}"}}
      llm:
        {type: model, api: anthropic, baseUrl: "http://localhost", apiKey: "${UNSET_KEY}",
         systemPrompt: {file: absent.md}, matrix: {model: [a, b]}}
    """
    project(tmp_path, "name: s\ncases: [{name: a, question: q, maxSteps: 1}]", config)
    found = json.loads(cli("validate", "--format", "json").stdout)
    assert sorted((error["code"], error["line"]) for error in found["errors"]) == [
        ("INVALID_VALUE", 6),
        ("UNREADABLE_FILE", 1),
    ]
    unusable = [(w["line"], w["message"].split('"')[1]) for w in found["warnings"] if w["code"] == "UNUSABLE_SETTING"]
    assert sorted(unusable) == [(2, "url"), (3, "caFile"), (3, "headers"), (4, "function"), (5, "file")]
