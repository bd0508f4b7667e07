# Whom to ask, and where the ground truth is. The questions are in suites/.
# ${NAME} is read from the environment, which keeps secrets out of this file.

# Uncomment the style that fits your agent, and edit it. To see how its reply is read: evalrunner ask "QUESTION"
targets:
  ## A JSON API that answers with SQL, which `runSql` runs on your warehouse. `extract` says where each part is.
  # sql-api:
  #   type: http
  #   url: ${AGENT_URL}
  #   headers: {Authorization: "Bearer ${AGENT_TOKEN:-none}"}
  #   body: {question: "{{question}}"}
  #   extract: {answer: answer, sql: sql}
  #   runSql: true

  ## A JSON API that answers with rows.
  # rows-api:
  #   type: http
  #   url: ${AGENT_URL}
  #   body: {question: "{{question}}"}
  #   extract: {answer: answer, rows: rows}

  ## A chat that streams its answer, with the rows in a Markdown table. `token` is the name of its events.
  # stream:
  #   type: http
  #   url: ${AGENT_URL}
  #   body: {messages: "{{messages}}"}
  #   events: {token: {delta: "@"}}
  #   rowsFrom: answer

  ## An API that starts a job, which is polled until it is done.
  # job:
  #   type: http
  #   url: ${AGENT_URL}
  #   poll: {url: "/jobs/{{reply.id}}", until: "state == 'DONE'", failed: "state == 'ERROR'"}
  #   extract: {answer: result.text, sql: result.sql}
  #   runSql: true

  ## A function `ask(request)` in agent.py, beside this file. It reads request["question"], and returns SQL.
  # function:
  #   type: python
  #   function: agent:ask
  #   runSql: true

  ## A program that prints SQL.
  # program:
  #   type: command
  #   command: [./my-agent, "{{question}}"]
  #   runSql: true

  ## A tool of an MCP server. It needs: pip install "evalrunner[mcp]"
  # tool:
  #   type: mcp
  #   command: [python, server.py]
  #   tool: ask
  #   runSql: true

  ## A language model, which is given your schema and asked for one query.
  # model:
  #   type: model
  #   api: openai-chat              # or openai-responses, anthropic
  #   baseUrl: https://api.openai.com/v1
  #   model: gpt-5.4
  #   apiKey: ${OPENAI_API_KEY}
  #   runSql: true

  ## Answers that are already saved, with one row for each case.
  # saved:
  #   type: replay
  #   file: answers.csv
  #   columns: {case: case, sql: sql}
  #   runSql: true

# Where SQL runs, read-only. Give any SQLAlchemy URL, such as sqlite:///shop.db or postgresql://user:password@host/db.
warehouses:
  main:
    url: ${WAREHOUSE_URL}

# When a run ends, say why each case failed. This runs more read-only queries, which a paid warehouse bills for.
explain: true
