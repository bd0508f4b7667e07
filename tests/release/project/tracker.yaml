# The scores are made up.
shortlist: 3
capabilities:
  sql: {benchmark: Toy SQL, version: "1", weight: 1}
sources:
  - file: scores.csv
models: [{name: demo}, {name: buggy}, {name: function}]
