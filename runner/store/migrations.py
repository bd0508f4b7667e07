"""The schema, as steps that are only ever appended to. `PRAGMA user_version` counts those applied."""

M001_INITIAL = """
CREATE TABLE runs (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    mode TEXT NOT NULL,
    status TEXT NOT NULL,
    labels TEXT NOT NULL,
    archived INTEGER NOT NULL DEFAULT 0,
    cancel_requested INTEGER NOT NULL DEFAULT 0,
    case_count INTEGER NOT NULL DEFAULT 0,
    git_commit TEXT,
    started_at INTEGER NOT NULL,
    finished_at INTEGER,
    stop_reason TEXT,
    decision TEXT,
    plan TEXT NOT NULL
);

-- A run's own copy of its cases.
CREATE TABLE cases (
    run INTEGER NOT NULL,
    id INTEGER NOT NULL,
    suite TEXT NOT NULL,
    name TEXT NOT NULL,
    failure_class TEXT,
    tags TEXT NOT NULL,
    turn REAL NOT NULL,
    body BLOB NOT NULL,
    UNIQUE (run, id)
);
CREATE INDEX cases_by_turn ON cases (run, turn, id);
CREATE INDEX cases_by_name ON cases (run, suite, name);

-- One suite on one target. Its cases are those from first_case to last_case. Trends read `figures`, never results.
CREATE TABLE entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run INTEGER NOT NULL,
    suite TEXT NOT NULL,
    target TEXT NOT NULL,
    kind TEXT NOT NULL,
    first_case INTEGER NOT NULL,
    last_case INTEGER NOT NULL,
    case_count INTEGER NOT NULL,
    whole INTEGER NOT NULL, -- no filter, sample or shard left a case out
    figures TEXT,
    UNIQUE (run, suite, target)
);
CREATE INDEX entries_by_suite ON entries (suite, target, run);

-- The trace stands last, so that reading the other columns does not page through it.
CREATE TABLE results (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL,
    awaits_judge INTEGER NOT NULL,
    case_id INTEGER NOT NULL,
    suite TEXT NOT NULL,
    case_name TEXT NOT NULL,
    failure_class TEXT,
    target TEXT NOT NULL,
    repeat INTEGER NOT NULL,
    status TEXT NOT NULL,
    cause TEXT,
    reason TEXT,
    score INTEGER,
    violated_rule TEXT,
    rubrics_not_applied INTEGER NOT NULL,
    digest INTEGER,
    finished_at INTEGER NOT NULL,
    duration_ms REAL,
    waited_ms REAL NOT NULL,
    first_token_ms REAL,
    calls INTEGER NOT NULL,
    input_tokens INTEGER,
    output_tokens INTEGER,
    cost REAL,
    judge_tokens INTEGER,
    judge_cost REAL,
    replayed INTEGER NOT NULL,
    confirming INTEGER NOT NULL,
    stage INTEGER,
    lag_ms REAL,
    intent TEXT,
    model TEXT,
    mismatches TEXT NOT NULL,
    warnings TEXT NOT NULL,
    answer TEXT,
    trace BLOB,
    UNIQUE (run, target, case_id, repeat)
);
CREATE INDEX results_awaiting ON results (run, id) WHERE awaits_judge;
CREATE INDEX results_not_passed ON results (run, case_id, target, repeat, status) WHERE status != 'PASS';

-- What reports may count.
CREATE VIEW outcomes AS SELECT * FROM results WHERE NOT awaits_judge;

-- What the page of an ended run shows, so that it need not read the results.
CREATE TABLE synopses (run INTEGER PRIMARY KEY, body BLOB NOT NULL);

-- Background jobs that a service has begun, so that a resumed run polls them and does not begin them again.
CREATE TABLE jobs (
    run INTEGER NOT NULL,
    target TEXT NOT NULL,
    case_id INTEGER NOT NULL,
    repeat INTEGER NOT NULL,
    id TEXT NOT NULL,
    PRIMARY KEY (run, target, case_id, repeat)
) WITHOUT ROWID;

-- A person's own verdict on a result.
CREATE TABLE labels (
    run INTEGER NOT NULL,
    target TEXT NOT NULL,
    case_id INTEGER NOT NULL,
    repeat INTEGER NOT NULL,
    verdict TEXT NOT NULL,
    note TEXT,
    labelled_at INTEGER NOT NULL,
    PRIMARY KEY (run, target, case_id, repeat)
) WITHOUT ROWID;

-- One round of the model selection tracker. It names its run by id, and outlives it.
CREATE TABLE screenings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id TEXT NOT NULL,
    recorded_at INTEGER NOT NULL,
    tracker TEXT NOT NULL,
    result TEXT NOT NULL
);
"""

# A new column can only go after the trace, unless the table is rewritten. The view therefore reads it from an index.
M002_SQL = """
ALTER TABLE results ADD COLUMN sql TEXT;
CREATE INDEX results_sql ON results (id, sql) WHERE sql IS NOT NULL;
DROP VIEW outcomes;
CREATE VIEW outcomes AS SELECT *,
    (SELECT sql FROM results AS same INDEXED BY results_sql
    WHERE same.id = results.id AND sql IS NOT NULL) AS indexed_sql
FROM results WHERE NOT awaits_judge;
"""

# A JSON list of the only targets that a case is planned for. NULL means all.
M003_CASE_TARGETS = "ALTER TABLE cases ADD COLUMN targets TEXT;"

# Both are NULL for a single question, and SQLite reads a NULL without reading the trace before it.
M004_TURNS = """
ALTER TABLE results ADD COLUMN deciding_turn INTEGER;
ALTER TABLE results ADD COLUMN turn_ms TEXT;
"""

# Each judge that has been calibrated. One that has only been compared with labels has 0 controls.
M005_CALIBRATIONS = """
CREATE TABLE calibrations (judge TEXT PRIMARY KEY, controls_passed INTEGER NOT NULL, controls INTEGER NOT NULL);
"""

# Why a result failed. `causes` and `shared` are JSON lists.
M006_EXPLANATIONS = """
CREATE TABLE explanations (
    run INTEGER NOT NULL,
    target TEXT NOT NULL,
    case_id INTEGER NOT NULL,
    repeat INTEGER NOT NULL,
    causes TEXT NOT NULL,
    summary TEXT NOT NULL,
    shared TEXT NOT NULL,
    repaired_sql TEXT,
    agent_sql TEXT,
    complete INTEGER NOT NULL,
    PRIMARY KEY (run, target, case_id, repeat)
);
"""

# A run's own copy of its baseline. `targets` is JSON, and `position` keeps the attempts in order of suite and case.
M007_BASELINES = """
CREATE TABLE baselines (run INTEGER PRIMARY KEY, targets BLOB NOT NULL);
CREATE TABLE baseline_attempts (
    run INTEGER NOT NULL,
    target TEXT NOT NULL,
    position INTEGER NOT NULL,
    suite TEXT NOT NULL,
    case_name TEXT NOT NULL,
    case_id INTEGER NOT NULL,
    status TEXT,
    case_digest TEXT,
    PRIMARY KEY (run, target, position)
) WITHOUT ROWID;
"""

# Each is NULL unless our event loop stalled during the attempt, or a secret is masked in the case.
M008_STALLS_AND_MASKS = """
ALTER TABLE results ADD COLUMN stall_ms REAL;
CREATE INDEX results_stall ON results (id, stall_ms) WHERE stall_ms IS NOT NULL;
ALTER TABLE cases ADD COLUMN clear_digest TEXT;
"""

# SQLite keeps 0 and 1 in a row's header, so reading this does not read the trace before it.
M009_REUSED = "ALTER TABLE results ADD COLUMN reused INTEGER NOT NULL DEFAULT 0;"

# Both are NULL except for a streamed reply in a load run.
M010_STREAMED_TOKENS = """
ALTER TABLE results ADD COLUMN streamed_tokens INTEGER;
ALTER TABLE results ADD COLUMN inter_token_ms REAL;
"""

M011_BASELINE_CONFIRMING = "ALTER TABLE baseline_attempts ADD COLUMN confirming INTEGER NOT NULL DEFAULT 0;"

M012_BASELINE_REASONS = "ALTER TABLE baseline_attempts ADD COLUMN reason TEXT;"

MIGRATIONS = (
    M001_INITIAL,
    M002_SQL,
    M003_CASE_TARGETS,
    M004_TURNS,
    M005_CALIBRATIONS,
    M006_EXPLANATIONS,
    M007_BASELINES,
    M008_STALLS_AND_MASKS,
    M009_REUSED,
    M010_STREAMED_TOKENS,
    M011_BASELINE_CONFIRMING,
    M012_BASELINE_REASONS,
)
